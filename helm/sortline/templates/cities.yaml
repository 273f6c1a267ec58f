{{- with .Values.cities }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sortline.resourceName" (list $ "cities") }}
  labels: {{- include "sortline.labels" (list $ "gateway") | nindent 4 }}
data: {{- toYaml . | nindent 2 }}
{{- end }}
