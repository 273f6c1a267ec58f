{{/*
Formats a scalar from the values as text. Helm parses numbers as float64, which templates print
in exponent notation from 1e+06 upwards; toJson does not.
*/}}
{{- define "sortline.formatScalar" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{/* Formats a dict of environment variables as the entries of a container's env. */}}
{{- define "sortline.formatEnv" -}}
{{- $entries := list }}
{{- range $name, $value := . }}
{{- $entries = append $entries (dict "name" $name "value" (include "sortline.formatScalar" $value)) }}
{{- end }}
{{- toYaml $entries }}
{{- end }}
