{{- $egress := .Values.networkPolicy.watcherEgress | default dict }}
{{- if and .Values.networkPolicy.enabled (include "sortline.camerasConfigMapName" .) (values $egress | compact) }}
{{- if and (or .Values.evidence.url .Values.database.existingSecret) (not $egress.storage) }}
{{- fail "networkPolicy.watcherEgress.storage is required with evidence.url or database.existingSecret" }}
{{- end }}
{{- $scope := list . "watcher" }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "sortline.resourceName" $scope }}
  labels: {{- include "sortline.labels" $scope | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "sortline.selectorLabels" $scope | nindent 6 }}
  policyTypes: [Egress]
  egress:
    # Any address, because a node-local DNS cache is not a pod that a selector can match.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range $component, $port := dict "gateway" 8000 "postgresql" 5432 }}
    - to:
        - podSelector:
            matchLabels: {{- include "sortline.selectorLabels" (list $ $component) | nindent 14 }}
      ports: [{port: {{ $port }}}]
    {{- end }}
    {{- range $peers := $egress }}
    {{- if $peers }}
    - to: {{- toYaml $peers | nindent 8 }}
    {{- end }}
    {{- end }}
{{- end }}
