{{- if include "sortline.hasBundledDatabase" . }}
{{- $scope := list . "postgresql" }}
{{- $database := .Values.database }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "sortline.resourceName" $scope }}
  labels: {{- include "sortline.labels" $scope | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ include "sortline.resourceName" $scope }}
  # With OrderedReady, an upgrade could not replace a pod that never became ready.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "sortline.selectorLabels" $scope | nindent 6 }}
  template:
    metadata:
      # No version label, so that an upgrade of Sortline does not restart the database.
      labels: {{- include "sortline.selectorLabels" $scope | nindent 8 }}
    spec:
      {{- include "sortline.podSpec" (list . (merge (pick $database "securityContext") (omit .Values.defaults "gpu"))) | nindent 6 }}
      terminationGracePeriodSeconds: 120
      containers:
        - name: postgresql
          image: {{ list .Values.image.registry $database.image | compact | join "/" | quote }}
          {{- include "sortline.containerSpec" (list . $database) | nindent 10 }}
          command: [sh, -c, {{ .Files.Get "postgresql.sh" | quote }}]
          env:
            - {name: PGDATA, value: /var/lib/postgresql/sortline}
            - {name: PGHOST, value: /tmp}
            - {name: PGUSER, value: sortline}
            - name: PASSWORD
              valueFrom: {secretKeyRef: {name: {{ include "sortline.secretName" . }}, key: database-password}}
          ports:
            - {name: postgresql, containerPort: 5432}
          # No liveness probe: it would interrupt a long crash recovery.
          readinessProbe:
            exec: {command: [pg_isready]}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
            - {name: data, mountPath: /var/lib/postgresql}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory}}
        - {name: data, persistentVolumeClaim: {claimName: {{ include "sortline.claimName" (list . "database") | quote }}}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "sortline.resourceName" $scope }}
  labels: {{- include "sortline.labels" $scope | nindent 4 }}
spec:
  selector: {{- include "sortline.selectorLabels" $scope | nindent 4 }}
  ports:
    - {name: postgresql, port: 5432, targetPort: postgresql}
{{- end }}
