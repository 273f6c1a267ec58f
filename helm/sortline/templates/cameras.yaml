{{- with (.Values.cameras).file }}
{{- if $.Values.cameras.existingConfigMap }}
{{- fail "Set cameras.file or cameras.existingConfigMap, not both" }}
{{- end }}
{{- if hasKey (fromYaml .) "Error" }}
{{- fail (printf "cameras.file must be the text of a cameras file. Pass a path with --set-file: %s" (fromYaml .).Error) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sortline.camerasConfigMapName" $ }}
  labels: {{- include "sortline.labels" (list $ "watcher") | nindent 4 }}
data:
  cameras.yaml: {{ toJson . }}
{{- end }}
