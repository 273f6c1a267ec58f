{{- if not .Values.redis.url }}
{{- $scope := list . "redis" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "sortline.resourceName" $scope }}
  labels: {{- include "sortline.labels" $scope | nindent 4 }}
spec:
  # One replica without persistence: it stores only cached responses and rate limit counters.
  replicas: 1
  selector:
    matchLabels: {{- include "sortline.selectorLabels" $scope | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sortline.labels" $scope | nindent 8 }}
    spec:
      {{- include "sortline.podSpec" (list . (omit .Values.defaults "gpu")) | nindent 6 }}
      containers:
        - name: redis
          image: {{ list .Values.image.registry .Values.redis.image | compact | join "/" | quote }}
          {{- include "sortline.containerSpec" (list . .Values.redis) | nindent 10 }}
          command: [sh, -c, {{ .Files.Get "redis.sh" | quote }}, redis.sh]
          args: [--maxmemory, {{ quote .Values.redis.maxMemory }}]
          env:
            - name: PASSWORD
              valueFrom: {secretKeyRef: {name: {{ .Values.redis.existingSecret | default (include "sortline.secretName" .) }}, key: redis-password}}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 5
          livenessProbe:
            tcpSocket: {port: redis}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "sortline.resourceName" $scope }}
  labels: {{- include "sortline.labels" $scope | nindent 4 }}
spec:
  selector: {{- include "sortline.selectorLabels" $scope | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- end }}
