{{- range $port, $kind := dict "http" "HTTPRoute" "grpc" "GRPCRoute" }}
{{- with (get $.Values.routes $port).hostnames }}
{{- if not $.Values.routes.parentRefs }}
{{- fail "routes.parentRefs is required when a route has hostnames" }}
{{- end }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "sortline.fullname" $ }}
  labels: {{- include "sortline.labels" (list $ "gateway") | nindent 4 }}
spec:
  parentRefs: {{- $.Values.routes.parentRefs | toYaml | nindent 4 }}
  hostnames: {{- toYaml . | nindent 4 }}
  rules:
    - backendRefs:
        - {name: {{ include "sortline.fullname" $ }}, port: {{ eq $port "http" | ternary 8000 8001 }}}
      {{- if eq $port "http" }}
      timeouts: {request: {{ add $.Values.timeoutSeconds 5 }}s}
      matches:
        {{- range $pathType, $paths := dict "PathPrefix" $.Values.publicPaths.prefixes "Exact" $.Values.publicPaths.exact }}
        {{- range $paths }}
        - path: {type: {{ $pathType }}, value: {{ quote . }}}
        {{- end }}
        {{- end }}
      {{- end }}
{{- end }}
{{- end }}
