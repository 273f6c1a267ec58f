{{- $monitor := .Values.monitoring.serviceMonitor }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "sortline.fullname" . }}
  labels: {{- merge (include "sortline.labels" (list . "") | fromYaml) $monitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "sortline.selectorLabels" (list . "") | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ $monitor.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "sortline.prometheusJob" . | quote }}}
        - {action: replace, targetLabel: component, sourceLabels: [__meta_kubernetes_service_label_app_kubernetes_io_component]}
{{- end }}
