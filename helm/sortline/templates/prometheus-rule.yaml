{{- $settings := .Values.monitoring.rules }}
{{- if $settings.enabled }}
{{- $ruleFile := .Files.Get "monitoring/alerts.yaml"
  | replace `job="sortline"` (printf "job=%q" (include "sortline.prometheusJob" .))
  | replace "docs/runbook.md" $settings.runbookUrl
  | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "sortline.fullname" . }}
  labels: {{- merge (include "sortline.labels" (list . "") | fromYaml) $settings.labels | toYaml | nindent 4 }}
spec:
  groups:
    {{- range $ruleFile.groups }}
    - name: {{ .name }}
      rules:
        {{- range .rules }}
        {{- if not (has .alert $settings.disabled) }}
        {{- $_ := set .labels "namespace" $.Release.Namespace }}
        {{- list . | toYaml | nindent 8 }}
        {{- end }}
        {{- end }}
    {{- end }}
{{- end }}
