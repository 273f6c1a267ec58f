{{- $components := include "sortline.serviceSettings" . | fromYaml | keys | sortAlpha }}
{{- range $component := append $components (and (include "sortline.camerasConfigMapName" .) "watcher") | compact }}
{{- $scope := list $ $component }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "sortline.resourceName" $scope }}
  labels: {{- include "sortline.labels" $scope | nindent 4 }}
spec:
  # With one replica, minAvailable: 1 would block node drains indefinitely.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "sortline.selectorLabels" $scope | nindent 6 }}
{{- end }}
