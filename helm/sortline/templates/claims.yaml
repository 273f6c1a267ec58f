{{- $storageNames := list "store" "feedback" "results" "evidence" (and (include "sortline.hasBundledDatabase" .) "database") }}
{{- range $storageName := compact $storageNames }}
{{- $storage := index $.Values $storageName }}
{{- if and $storage.url (include "sortline.claimName" (list $ $storageName)) }}
{{- fail (printf "Set %s.url or %s.volume, not both" $storageName $storageName) }}
{{- end }}
{{- if and $storage.volume.create (not $storage.volume.existingClaim) }}
{{- if not (and $storage.volume.size $storage.volume.accessMode) }}
{{- fail (printf "%s.volume lacks size or accessMode. Use --reset-then-reuse-values: --reuse-values omits the defaults of new values" $storageName) }}
{{- end }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "sortline.resourceName" (list $ $storageName) }}
  labels: {{- include "sortline.labels" (list $ $storageName) | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ $storage.volume.accessMode }}]
  {{- with $storage.volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ $storage.volume.size }}}
{{- end }}
{{- end }}
