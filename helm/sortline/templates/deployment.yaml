{{- range $component, $service := include "sortline.serviceSettings" . | fromYaml }}
{{- $scope := list $ $component }}
{{- $isGateway := eq $component "gateway" }}
{{- $dataClaim := include "sortline.claimName" (list $ ($isGateway | ternary "feedback" "store")) }}
{{- $resultsClaim := and $isGateway (include "sortline.claimName" (list $ "results")) }}
{{- $evidenceClaim := and $isGateway (include "sortline.claimName" (list $ "evidence")) }}
{{- $keysFileSecret := and $isGateway (include "sortline.keysFileSecretName" $) }}
{{- $cities := and $isGateway $.Values.cities }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "sortline.resourceName" $scope }}
  labels: {{- include "sortline.labels" $scope | nindent 4 }}
spec:
  {{- if eq $service.autoscaling.metric "none" }}
  replicas: {{ int $service.replicas }}
  {{- end }}
  strategy:
    {{- if and $service.gpu (not $service.spareGpu) }}
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{- include "sortline.selectorLabels" $scope | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "sortline.labels" $scope | fromYaml) $service.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- if $isGateway }}
        checksum/read-at-start: {{ list $.Values.auth.keys $.Values.auth.scopedKeys $.Values.cities | toJson | sha256sum }}
        {{- end }}
        {{- with $service.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "sortline.servicePodSpec" (list $ $component $service) | nindent 6 }}
      containers:
        - name: sortline
          image: {{ include "sortline.image" (list $ ($service.gpu | ternary "-gpu" "")) | quote }}
          {{- include "sortline.containerSpec" (list $ $service) | nindent 10 }}
          {{- if $isGateway }}
          {{- include "sortline.gatewayArgsAndEnv" $ | nindent 10 }}
          {{- else }}
          {{- include "sortline.modelArgsAndEnv" (list $ $service) | nindent 10 }}
          {{- end }}
            {{- $defaultEnv := dict "SORTLINE_LOG_FORMAT" "json" "SORTLINE_TIMEOUT" $.Values.timeoutSeconds }}
            {{- with $service.workers }}
            {{- $_ := set $defaultEnv "SORTLINE_WORKERS" . }}
            {{- end }}
            {{- include "sortline.formatEnv" (mergeOverwrite $defaultEnv $service.env) | nindent 12 }}
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
          {{- include "sortline.probesAndLifecycle" $service | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if and $dataClaim $isGateway }}
            - {name: data, mountPath: /data/feedback}
            {{- else if $dataClaim }}
            - {name: data, mountPath: /data/models, readOnly: true}
            {{- end }}
            {{- if $resultsClaim }}
            - {name: results-log, mountPath: /data/results}
            {{- end }}
            {{- if $evidenceClaim }}
            - {name: evidence, mountPath: /data/evidence}
            {{- end }}
            {{- if $keysFileSecret }}
            - {name: keys-file, mountPath: /etc/sortline/keys, readOnly: true}
            {{- end }}
            {{- if $cities }}
            - {name: cities, mountPath: /etc/sortline/cities}
            {{- end }}
            {{- with $service.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with $dataClaim }}
        - {name: data, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
        {{- with $resultsClaim }}
        - {name: results-log, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
        {{- with $evidenceClaim }}
        - {name: evidence, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
        {{- with $keysFileSecret }}
        - {name: keys-file, secret: {secretName: {{ quote . }}, items: [{key: keys.yaml, path: keys.yaml}]}}
        {{- end }}
        {{- if $cities }}
        - {name: cities, configMap: {name: {{ include "sortline.resourceName" (list $ "cities") }}}}
        {{- end }}
        {{- with $service.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
