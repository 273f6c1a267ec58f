{{/* Each template takes $. `helm upgrade --reuse-values` can omit evidence and database entirely. */}}

{{/* The location of the evidence in a pod. Empty if inspections are disabled. */}}
{{- define "sortline.evidenceLocation" -}}
{{ (.Values.evidence).url | default (and (include "sortline.claimName" (list . "evidence")) "/data/evidence") }}
{{- end }}

{{/* Non-empty if the release runs its own PostgreSQL. */}}
{{- define "sortline.hasBundledDatabase" -}}
{{- if and (include "sortline.evidenceLocation" .) (not (.Values.database).existingSecret) }}
  {{- if not (.Values.database).image }}
    {{- fail "database.image is not set. Use --reset-then-reuse-values: --reuse-values omits the defaults of new values" }}
  {{- end }}
  {{- if not (include "sortline.claimName" (list . "database")) }}
    {{- fail "The bundled PostgreSQL requires database.volume.create or database.volume.existingClaim" }}
  {{- end -}}
true
{{- end }}
{{- end }}

{{/* The entries of a gateway's or watcher's env that configure the database and the evidence. */}}
{{- define "sortline.storageEnv" -}}
{{- range $service := list .Values.defaults .Values.gateway .Values.watcher }}
  {{- range keys (pick (($service).env | default dict) "SORTLINE_DATABASE" "SORTLINE_EVIDENCE") }}
    {{- fail (printf "Set the database and evidence values, not %s in env: all gateways and watchers must use the same durable storage" .) }}
  {{- end }}
{{- end }}
{{- with include "sortline.evidenceLocation" . -}}
- {name: SORTLINE_EVIDENCE, value: {{ quote . }}}
{{- if include "sortline.hasBundledDatabase" $ }}
- {name: SORTLINE_DATABASE, value: "postgresql://sortline@{{ include "sortline.resourceName" (list $ "postgresql") }}:5432/sortline"}
- name: PGPASSWORD
  valueFrom: {secretKeyRef: {name: {{ include "sortline.secretName" $ }}, key: database-password}}
{{- else }}
- name: SORTLINE_DATABASE
  valueFrom: {secretKeyRef: {name: {{ quote $.Values.database.existingSecret }}, key: database-url}}
{{- end }}
{{- else }}
{{- if (.Values.database).existingSecret }}
  {{- fail "database.existingSecret requires evidence.url or evidence.volume: an inspection includes its image" }}
{{- end -}}
- {name: SORTLINE_DATABASE, value: "off"}
{{- end }}
{{- end }}
