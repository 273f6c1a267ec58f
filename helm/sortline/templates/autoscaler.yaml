{{- range $component, $service := include "sortline.serviceSettings" . | fromYaml }}
{{- $scope := list $ $component }}
{{- $autoscaling := $service.autoscaling }}
{{- if eq $autoscaling.metric "cpu" }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "sortline.resourceName" $scope }}
  labels: {{- include "sortline.labels" $scope | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "sortline.resourceName" $scope }}}
  minReplicas: {{ int $service.replicas }}
  maxReplicas: {{ int $autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ int $autoscaling.cpuPercent }}}
{{- else if eq $autoscaling.metric "queue" }}
{{- if not $service.models }}
{{- fail "gateway.autoscaling.metric must be cpu or none: the gateway has no queue" }}
{{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "sortline.resourceName" $scope }}
  labels: {{- include "sortline.labels" $scope | nindent 4 }}
spec:
  scaleTargetRef: {name: {{ include "sortline.resourceName" $scope }}}
  minReplicaCount: {{ int $service.replicas }}
  maxReplicaCount: {{ int $autoscaling.maxReplicas }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "monitoring.prometheusUrl is required when autoscaling.metric is queue" $.Values.monitoring.prometheusUrl | quote }}
        threshold: {{ int $autoscaling.queueDepth | quote }}
        query: sum(avg_over_time(sortline_queue_depth{job="{{ include "sortline.prometheusJob" $ }}",component="{{ $component }}"}[1m]))
{{- end }}
{{- end }}
