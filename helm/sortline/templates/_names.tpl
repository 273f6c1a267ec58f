{{- define "sortline.fullname" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- $name | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{/* Converts a model name to a DNS label, which allows no uppercase letters, dots or underscores. */}}
{{- define "sortline.componentName" -}}
{{- regexReplaceAll "[._]" (lower .) "-" -}}
{{- end }}

{{/* resourceName, selectorLabels and labels take a scope: (list $ component). */}}
{{- define "sortline.resourceName" -}}
{{ include "sortline.fullname" (first .) }}-{{ last . }}
{{- end }}

{{- define "sortline.selectorLabels" -}}
app.kubernetes.io/name: sortline
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ quote . }}
{{- end }}
{{- end }}

{{- define "sortline.labels" -}}
{{ include "sortline.selectorLabels" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* Takes (list $ tagSuffix). */}}
{{- define "sortline.image" -}}
{{- $ := first . }}{{ $image := $.Values.image -}}
{{ list $image.registry $image.repository | compact | join "/" }}:{{ $image.tag | default $.Chart.AppVersion }}{{ last . }}
{{- end }}

{{- define "sortline.secretName" -}}
{{ .Values.auth.existingSecret | default (include "sortline.fullname" .) }}
{{- end }}

{{/* The Secret that contains keys.yaml. Empty if there is none. */}}
{{- define "sortline.keysFileSecretName" -}}
{{ .Values.auth.keysFileSecret | default (and .Values.auth.scopedKeys (include "sortline.resourceName" (list . "scoped-keys"))) | default "" }}
{{- end }}

{{/* The ConfigMap that contains cameras.yaml. Empty if the release has no watchers. */}}
{{- define "sortline.camerasConfigMapName" -}}
{{ (.Values.cameras).existingConfigMap | default (and (.Values.cameras).file (include "sortline.resourceName" (list . "cameras"))) | default "" }}
{{- end }}

{{/* Takes (list $ storageName): a key of the values, such as "store". Empty if that storage has no volume. */}}
{{- define "sortline.claimName" -}}
{{- $volume := (index (first .).Values (last .)).volume | default dict -}}
{{ $volume.existingClaim | default (and $volume.create (include "sortline.resourceName" .)) | default "" }}
{{- end }}

{{/* The Prometheus job label, which distinguishes the series of different releases. */}}
{{- define "sortline.prometheusJob" -}}
{{ .Release.Namespace }}/{{ .Release.Name }}
{{- end }}
