{{/* Fields common to all pod specs. Takes (list $ settings); settings has the scheduling
fields, and may override fields of podSecurityContext in securityContext. */}}
{{- define "sortline.podSpec" -}}
{{- $ := first . }}{{ $settings := last . -}}
automountServiceAccountToken: false
{{- /* With service links, a Service named sortline would set SORTLINE_PORT=tcp://... */}}
enableServiceLinks: false
securityContext: {{- merge (deepCopy ($settings.securityContext | default dict)) $.Values.podSecurityContext | toYaml | nindent 2 }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick $settings "nodeSelector" "affinity" "runtimeClassName" "priorityClassName" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- $tolerations := $settings.tolerations | default list }}
{{- if $settings.gpu }}
{{- $tolerations = append $tolerations (dict "key" "nvidia.com/gpu" "operator" "Exists" "effect" "NoSchedule") }}
{{- end }}
{{- with $tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Fields common to all containers. Takes (list $ settings); settings has the resources. */}}
{{- define "sortline.containerSpec" -}}
{{- $settings := last . }}{{ $resources := deepCopy $settings.resources }}
{{- if $settings.gpu }}
{{- $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" 1)) }}
{{- end -}}
imagePullPolicy: {{ (first .).Values.image.pullPolicy }}
resources: {{- toYaml $resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* Fields common to the pod specs of gateways, models and watchers. Takes (list $ component settings). */}}
{{- define "sortline.servicePodSpec" -}}
{{- $ := first . }}{{ $scope := initial . }}{{ $service := last . -}}
{{ include "sortline.podSpec" (list $ $service) }}
serviceAccountName: {{ include "sortline.fullname" $ }}
terminationGracePeriodSeconds: {{ add $service.drainSeconds $.Values.timeoutSeconds 10 }}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "sortline.selectorLabels" $scope | nindent 8 }}
  {{- end }}
{{- end }}

{{/* The probes and preStop hook of a container with a port named http. Takes its settings. */}}
{{- define "sortline.probesAndLifecycle" -}}
startupProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 150
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 5
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 10
  failureThreshold: 6
lifecycle:
  preStop:
    exec: {command: [sleep, {{ int .drainSeconds | quote }}]}
{{- end }}
