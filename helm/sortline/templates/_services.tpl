{{/* Maps the gateway and each model server to its merged settings and its models. */}}
{{- define "sortline.serviceSettings" -}}
{{- $services := dict "gateway" (mergeOverwrite (deepCopy .Values.defaults) .Values.gateway (dict "gpu" false)) }}
{{- range $name, $model := .Values.models }}
  {{- if dig "enabled" true $model }}
    {{- $hostName := $model.runsIn | default $name }}
    {{- $host := get $.Values.models $hostName }}
    {{- if or (not (hasKey $.Values.models $hostName)) (not (dig "enabled" true $host)) $host.runsIn }}
      {{- fail (printf "models.%s.runsIn must name an enabled model that does not set runsIn" $name) }}
    {{- end }}
    {{- $component := include "sortline.componentName" $hostName }}
    {{- $service := get $services $component | default (mergeOverwrite (deepCopy $.Values.defaults) $host (dict "models" dict)) }}
    {{- $_ := set $service.models $name $model }}
    {{- $_ := set $services $component $service }}
  {{- end }}
{{- end }}
{{- toYaml $services }}
{{- end }}

{{/* The args, envFrom and env of a model server. Takes (list $ service). */}}
{{- define "sortline.modelArgsAndEnv" -}}
{{- $ := first . }}{{ $service := last . -}}
args:
  - serve
  - --no-cache
  - --device={{ $service.gpu | ternary "cuda" "cpu" }}
  {{- range $name, $model := $service.models }}
  - --model={{ $name }}
  {{- with $model.pin }}
  - --pin={{ $name }}={{ include "sortline.formatScalar" . }}
  {{- end }}
  {{- end }}
{{- with $.Values.store.existingSecret }}
envFrom: [{secretRef: {name: {{ quote . }}}}]
{{- end }}
env:
  - name: BACKEND_KEY
    valueFrom: {secretKeyRef: {name: {{ include "sortline.secretName" $ }}, key: backend-key}}
  - {name: SORTLINE_API_KEYS, value: "gateway:$(BACKEND_KEY)"}
  {{- with $.Values.store.url }}
  - {name: SORTLINE_STORE, value: {{ quote . }}}
  {{- end }}
{{- end }}

{{/* The args, envFrom and env of the gateway. Takes $. */}}
{{- define "sortline.gatewayArgsAndEnv" -}}
{{- $secretName := include "sortline.secretName" . }}
{{- $hasWatchers := include "sortline.camerasConfigMapName" . | empty | not }}
{{- $redis := .Values.redis -}}
args:
  - gateway
  - {{ print "--city=" .Values.city | quote }}
  - --redis={{ $redis.url | default (printf "redis://%s:6379" (include "sortline.resourceName" (list . "redis"))) }}
  - --cache-seconds={{ int $redis.cacheSeconds }}
  {{- if .Values.cities }}
  - --cities=/etc/sortline/cities
  {{- end }}
  {{- if include "sortline.keysFileSecretName" . }}
  - --api-keys-file=/etc/sortline/keys/keys.yaml
  {{- end }}
  {{- with .Values.auth.rateLimit }}
  - --rate-limit={{ int . }}
  {{- if $hasWatchers }}
  {{- /* The cameras file sets the watchers' rate, and a 429 would leave a frame unevaluated. */}}
  - --rate-limit=sortline-watcher=1000000
  {{- end }}
  {{- end }}
  {{- range $storageName := list "feedback" "results" }}
  {{- $claimName := include "sortline.claimName" (list $ $storageName) }}
  {{- with (index $.Values $storageName).url | default (and $claimName (print "/data/" $storageName)) }}
  - {{ printf "--%s=%s" $storageName . | quote }}
  {{- end }}
  {{- end }}
  {{- range $component, $service := include "sortline.serviceSettings" . | fromYaml }}
  {{- range $name, $model := $service.models }}
  - --backend={{ $name }}={{ include "sortline.resourceName" (list $ $component) }}.{{ $.Release.Namespace }}.svc.{{ $.Values.clusterDomain }}.:8001
  {{- with $model.canary }}
  - --canary={{ $name }}={{ include "sortline.formatScalar" .version }}:{{ include "sortline.formatScalar" .share }}
  {{- end }}
  {{- with $model.shadow }}
  - --shadow={{ $name }}={{ include "sortline.formatScalar" . }}
  {{- end }}
  {{- end }}
  {{- end }}
{{- $storageSecrets := list (.Values.evidence).existingSecret .Values.feedback.existingSecret (.Values.results).existingSecret | compact | uniq }}
{{- if gt (len $storageSecrets) 1 }}
{{- fail "evidence.existingSecret, feedback.existingSecret and results.existingSecret must name the same Secret: the gateway has one set of storage credentials" }}
{{- end }}
{{- range $storageSecrets }}
envFrom: [{secretRef: {name: {{ quote . }}}}]
{{- end }}
env:
  - name: {{ $hasWatchers | ternary "CLIENT_KEYS" "SORTLINE_API_KEYS" }}
    valueFrom: {secretKeyRef: {name: {{ $secretName }}, key: api-keys}}
  {{- if $hasWatchers }}
  - name: WATCHER_KEY
    valueFrom: {secretKeyRef: {name: {{ $secretName }}, key: watcher-key}}
  - {name: SORTLINE_API_KEYS, value: "$(CLIENT_KEYS),sortline-watcher:$(WATCHER_KEY)"}
  {{- end }}
  - name: SORTLINE_BACKEND_KEY
    valueFrom: {secretKeyRef: {name: {{ $secretName }}, key: backend-key}}
  {{- if or (not $redis.url) $redis.existingSecret }}
  - name: SORTLINE_REDIS_PASSWORD
    valueFrom: {secretKeyRef: {name: {{ $redis.existingSecret | default $secretName }}, key: redis-password}}
  {{- end }}
  {{- include "sortline.storageEnv" . | nindent 2 }}
  {{- with (.Values.evidence).retentionDays }}
  - {name: SORTLINE_RETENTION_DAYS, value: {{ int . | quote }}}
  {{- end }}
{{- end }}
