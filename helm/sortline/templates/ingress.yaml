{{- $timeoutSeconds := add .Values.timeoutSeconds 5 | toString }}
{{- range $port := list "http" "grpc" }}
{{- $ingress := get $.Values.ingress $port }}
{{- if $ingress.host }}
{{- /* The default body limit of ingress-nginx, 1 MB, would reject most images. */}}
{{- $nginxAnnotations := dict
  "nginx.ingress.kubernetes.io/backend-protocol" (upper $port)
  "nginx.ingress.kubernetes.io/proxy-body-size" (eq $port "http" | ternary "32m" "0")
  "nginx.ingress.kubernetes.io/proxy-read-timeout" $timeoutSeconds }}
{{- $paths := eq $port "http" | ternary $.Values.publicPaths (dict "prefixes" (list "/")) }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "sortline.resourceName" (list $ $port) }}
  labels: {{- include "sortline.labels" (list $ "gateway") | nindent 4 }}
  annotations: {{- mergeOverwrite $nginxAnnotations $ingress.annotations | toYaml | nindent 4 }}
spec:
  {{- with $.Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls: [{hosts: [{{ quote $ingress.host }}], secretName: {{ quote . }}}]
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          {{- range $pathType, $typePaths := dict "Prefix" $paths.prefixes "Exact" $paths.exact }}
          {{- range $typePaths }}
          - path: {{ quote . }}
            {{- /* ingress-nginx rejects a dot in Prefix and Exact paths. */}}
            pathType: {{ contains "." . | ternary "ImplementationSpecific" $pathType }}
            backend: {service: {name: {{ include "sortline.fullname" $ }}, port: {name: {{ $port }}}}}
          {{- end }}
          {{- end }}
{{- end }}
{{- end }}
