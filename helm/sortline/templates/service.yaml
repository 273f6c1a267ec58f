{{- range $component, $service := include "sortline.serviceSettings" . | fromYaml }}
{{- $scope := list $ $component }}
{{- $isGateway := eq $component "gateway" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $isGateway | ternary (include "sortline.fullname" $) (include "sortline.resourceName" $scope) }}
  labels: {{- include "sortline.labels" $scope | nindent 4 }}
  {{- with and $isGateway $.Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- if $isGateway }}
  type: {{ $.Values.service.type }}
  {{- else }}
  # Headless, so that the gateway resolves every replica and load-balances per request.
  clusterIP: None
  {{- end }}
  selector: {{- include "sortline.selectorLabels" $scope | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
    - {name: grpc, port: 8001, targetPort: grpc, appProtocol: kubernetes.io/h2c}
{{- end }}
