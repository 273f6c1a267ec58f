{{- $scope := list . "test" }}
{{- $models := list }}
{{- range include "sortline.serviceSettings" . | fromYaml }}
{{- $models = concat $models (keys (.models | default dict)) }}
{{- end }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "sortline.resourceName" $scope }}
  labels: {{- include "sortline.labels" $scope | nindent 4 }}
  annotations:
    helm.sh/hook: test
spec:
  {{- include "sortline.podSpec" (list . (omit .Values.defaults "gpu")) | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: test
      image: {{ include "sortline.image" (list . "") | quote }}
      {{- include "sortline.containerSpec" (list . (pick .Values.defaults "resources")) | nindent 6 }}
      command: [python, -c, {{ .Files.Get "smoke.py" | quote }}]
      env:
        - {name: URL, value: "http://{{ include "sortline.fullname" . }}:8000"}
        - {name: MODELS, value: {{ sortAlpha $models | join " " | quote }}}
        - name: API_KEYS
          valueFrom: {secretKeyRef: {name: {{ include "sortline.secretName" . }}, key: api-keys}}
      volumeMounts: [{name: tmp, mountPath: /tmp}]
  volumes: [{name: tmp, emptyDir: {}}]
