{{- if not .Values.auth.existingSecret }}
{{- $name := include "sortline.fullname" . }}
{{- $existingData := lookup "v1" "Secret" .Release.Namespace $name | dig "data" dict }}
{{- $existingKeys := dict }}
{{- range get $existingData "api-keys" | b64dec | splitList "," }}
  {{- $pair := splitn ":" 2 . }}
  {{- $_ := set $existingKeys $pair._0 $pair._1 }}
{{- end }}
{{- $keys := list }}
{{- range .Values.auth.keys }}
  {{- $keys = append $keys (printf "%s:%s" . (get $existingKeys . | default (randAlphaNum 40))) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "sortline.labels" (list . "") | nindent 4 }}
data:
  api-keys: {{ join "," $keys | b64enc }}
  {{- range list "backend-key" "watcher-key" "redis-password" "database-password" }}
  {{ . }}: {{ get $existingData . | default (randAlphaNum 40 | b64enc) }}
  {{- end }}
{{- end }}
