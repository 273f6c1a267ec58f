{{- $storeClaim := include "sortline.claimName" (list . "store") }}
{{- range $name, $overrides := .Values.training.jobs }}
{{- if not (or $storeClaim $.Values.store.url) }}
{{- fail "training.jobs requires a model store: set store.url or store.volume" }}
{{- end }}
{{- $job := mergeOverwrite (deepCopy $.Values.defaults) (dict "gpu" false) $overrides }}
{{- $_ := set $job "resources" ($overrides.resources | default $.Values.training.resources) }}
{{- $scope := list $ (printf "train-%s" $name) }}
{{- /* A Job's pod template is immutable, so its name includes a digest of the settings. */}}
{{- $digest := list $job $.Values.image $.Values.store $.Values.podSecurityContext $.Chart | toJson | sha256sum }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "sortline.resourceName" $scope | trunc 56 }}-{{ trunc 6 $digest }}
  labels: {{- include "sortline.labels" $scope | nindent 4 }}
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- merge (include "sortline.labels" $scope | fromYaml) $job.podLabels | toYaml | nindent 8 }}
      annotations: {{- toYaml $job.podAnnotations | nindent 8 }}
    spec:
      {{- include "sortline.podSpec" (list $ $job) | nindent 6 }}
      serviceAccountName: {{ include "sortline.fullname" $ }}
      # A restarted container resumes from its checkpoint in /tmp.
      restartPolicy: OnFailure
      containers:
        - name: train
          image: {{ include "sortline.image" (list $ "-train") | quote }}
          {{- include "sortline.containerSpec" (list $ $job) | nindent 10 }}
          args:
            - train
            {{- range $job.args }}
            - {{ include "sortline.formatScalar" . | quote }}
            {{- end }}
          {{- with $.Values.store.existingSecret }}
          envFrom: [{secretRef: {name: {{ quote . }}}}]
          {{- end }}
          env:
            {{- $defaultEnv := dict "SORTLINE_STORE" ($.Values.store.url | default "/data/models") }}
            {{- include "sortline.formatEnv" (merge $job.env $defaultEnv) | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
            - {name: sets, mountPath: /data/sets, readOnly: true}
            {{- if $storeClaim }}
            - {name: store, mountPath: /data/models}
            {{- end }}
            {{- with $job.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory}}
        - {name: sets, persistentVolumeClaim: {claimName: {{ quote $job.dataClaim }}}}
        {{- with $storeClaim }}
        - {name: store, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
        {{- with $job.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
