{{- if .Values.networkPolicy.enabled }}
{{- $gatewayScope := list . "gateway" }}
# The release's pods deny all ingress traffic that neither policy allows.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "sortline.fullname" . }}
  labels: {{- include "sortline.labels" (list . "") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "sortline.selectorLabels" (list . "") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "sortline.selectorLabels" $gatewayScope | nindent 14 }}
      ports: [{port: 8001}, {port: 6379}, {port: 5432}]
    {{- if include "sortline.camerasConfigMapName" . }}
    - from:
        - podSelector:
            matchLabels: {{- include "sortline.selectorLabels" (list . "watcher") | nindent 14 }}
      ports: [{port: 5432}]
    {{- end }}
    {{- with .Values.networkPolicy.scrapers }}
    - from: {{- toYaml . | nindent 8 }}
      ports: [{port: 8000}]
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "sortline.resourceName" $gatewayScope }}
  labels: {{- include "sortline.labels" $gatewayScope | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "sortline.selectorLabels" $gatewayScope | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8000}, {port: 8001}]
      {{- with .Values.networkPolicy.callers }}
      from:
        {{- toYaml . | nindent 8 }}
        - podSelector:
            matchLabels: {{- include "sortline.selectorLabels" (list $ "test") | nindent 14 }}
        - podSelector:
            matchLabels: {{- include "sortline.selectorLabels" (list $ "watcher") | nindent 14 }}
      {{- end }}
{{- end }}
