{{- with $configMapName := include "sortline.camerasConfigMapName" . }}
{{- if not (include "sortline.evidenceLocation" $) }}
{{- fail "cameras requires evidence.url or evidence.volume: an event includes its image" }}
{{- end }}
{{- $spool := $.Values.cameras.spool }}
{{- if not $spool }}
{{- fail "cameras.spool is not set. Use --reset-then-reuse-values: --reuse-values omits the defaults of new values" }}
{{- end }}
{{- $scope := list $ "watcher" }}
{{- $name := include "sortline.resourceName" $scope }}
{{- $watcher := mergeOverwrite (deepCopy $.Values.defaults) $.Values.watcher (dict "gpu" false) }}
{{- $evidenceClaim := include "sortline.claimName" (list $ "evidence") }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "sortline.labels" $scope | nindent 4 }}
spec:
  replicas: {{ int $watcher.replicas }}
  serviceName: {{ $name }}
  # With OrderedReady, an upgrade could not replace a pod that never became ready.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "sortline.selectorLabels" $scope | nindent 6 }}
  # The template depends on neither the replica count nor the cameras file, so they change without a restart.
  template:
    metadata:
      labels: {{- merge (include "sortline.labels" $scope | fromYaml) $watcher.podLabels | toYaml | nindent 8 }}
      annotations: {{- toYaml $watcher.podAnnotations | nindent 8 }}
    spec:
      {{- include "sortline.servicePodSpec" (list $ "watcher" $watcher) | nindent 6 }}
      containers:
        - name: sortline
          image: {{ include "sortline.image" (list $ "") | quote }}
          {{- include "sortline.containerSpec" (list $ $watcher) | nindent 10 }}
          args:
            - watch
            - /etc/sortline/cameras/cameras.yaml
            - --server=http://{{ include "sortline.fullname" $ }}:8000
            - --peers={{ $name }}.{{ $.Release.Namespace }}.svc.{{ $.Values.clusterDomain }}.
            - --spool=/data/spool
            - --port=8000
          {{- with list $.Values.evidence.existingSecret $.Values.cameras.existingSecret | compact }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          {{- end }}
          env:
            - name: SORTLINE_API_KEY
              valueFrom: {secretKeyRef: {name: {{ include "sortline.secretName" $ }}, key: watcher-key}}
            {{- include "sortline.storageEnv" $ | nindent 12 }}
            {{- include "sortline.formatEnv" (mergeOverwrite (dict "SORTLINE_LOG_FORMAT" "json") $watcher.env) | nindent 12 }}
          ports:
            - {name: http, containerPort: 8000}
          {{- include "sortline.probesAndLifecycle" $watcher | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: cameras, mountPath: /etc/sortline/cameras}
            - {name: spool, mountPath: /data/spool}
            {{- if $evidenceClaim }}
            - {name: evidence, mountPath: /data/evidence}
            {{- end }}
            {{- with $watcher.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: cameras, configMap: {name: {{ quote $configMapName }}}}
        {{- with $evidenceClaim }}
        - {name: evidence, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
        {{- if not $spool.create }}
        - {name: spool, emptyDir: {}}
        {{- end }}
        {{- with $watcher.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  {{- if $spool.create }}
  volumeClaimTemplates:
    - metadata: {name: spool}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $spool.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $spool.size }}}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "sortline.labels" $scope | nindent 4 }}
spec:
  # Headless, so that its name resolves to the ready watchers, which divide the cameras.
  clusterIP: None
  selector: {{- include "sortline.selectorLabels" $scope | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
{{- end }}
