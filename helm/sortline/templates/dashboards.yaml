{{- $settings := .Values.monitoring.dashboards }}
{{- if $settings.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sortline.resourceName" (list . "dashboards") }}
  labels: {{- merge (include "sortline.labels" (list . "") | fromYaml) $settings.labels | toYaml | nindent 4 }}
  {{- with $settings.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data: {{- (.Files.Glob "monitoring/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
