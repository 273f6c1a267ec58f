{{- with .Values.auth.scopedKeys }}
{{- if $.Values.auth.keysFileSecret }}
{{- fail "Set auth.scopedKeys or auth.keysFileSecret, not both" }}
{{- end }}
{{- $secretName := include "sortline.keysFileSecretName" $ }}
{{- $existingData := lookup "v1" "Secret" $.Release.Namespace $secretName | dig "data" dict }}
{{- $entries := list }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secretName }}
  labels: {{- include "sortline.labels" (list $ "") | nindent 4 }}
data:
  {{- range $name, $permissions := . }}
  {{- if and (not $.Values.auth.existingSecret) (has $name $.Values.auth.keys) }}
  {{- fail (printf "auth.keys and auth.scopedKeys both contain %s" $name) }}
  {{- end }}
  {{- $key := get $existingData $name | b64dec | default (randAlphaNum 40) }}
  {{- $entries = append $entries (merge (dict "name" $name "key" $key) $permissions) }}
  {{ quote $name }}: {{ b64enc $key }}
  {{- end }}
  keys.yaml: {{ dict "keys" $entries | toYaml | b64enc }}
{{- end }}
