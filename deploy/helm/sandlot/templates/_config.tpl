{{/* One value as TOML. Helm's toToml would write whole numbers as floats. */}}
{{- define "sandlot.toml" -}}
{{- $parts := list -}}
{{- if kindIs "map" . -}}
  {{- range $key, $value := . -}}
    {{- $parts = append $parts (printf "%s = %s" (toJson $key) (include "sandlot.toml" $value)) -}}
  {{- end -}}
  {{- join ", " $parts | printf "{%s}" -}}
{{- else if kindIs "slice" . -}}
  {{- range . -}}
    {{- $parts = append $parts (include "sandlot.toml" .) -}}
  {{- end -}}
  {{- join ", " $parts | printf "[%s]" -}}
{{- else -}}
  {{- toJson . -}}
{{- end -}}
{{- end }}

{{/* Settings that `config` may override. */}}
{{- define "sandlot.defaultSettings" -}}
log_format: json
{{- with .Values.ingress }}
{{- if .enabled }}
{{- $scheme := ternary "http" "https" (empty .tlsSecret) }}
public_url: {{ $scheme }}://api.{{ .domain }}
public_data_url: {{ $scheme }}://data.{{ .domain }}
domain: "{{ .domain }}:{{ ternary 80 443 (empty .tlsSecret) }}"
{{- else }}
public_url: http://{{ include "sandlot.name" $ }}-gateway.{{ $.Release.Namespace }}.svc:8080
public_data_url: http://{{ include "sandlot.name" $ }}-gateway.{{ $.Release.Namespace }}.svc:8090
{{- end }}
{{- end }}
{{- end }}

{{/* Settings that the chart's other objects rely on. Files are named from /etc/sandlot. */}}
{{- define "sandlot.fixedSettings" -}}
{{- $ := first . -}}
{{- if regexMatch "(?i)^[^/]*//[^/@]*:[^/]*@|[?&]password=" $.Values.postgres.url -}}
  {{- fail "postgres.url must hold no password: put that in a Secret, and name it in postgres.passwordSecret" -}}
{{- end -}}
role: {{ ternary "node" "gateway" (eq (last .) "node") }}
data_dir: /var/lib/sandlot
metrics_listen: 0.0.0.0:9090
postgres:
  url: {{ $.Values.postgres.url | toJson }}
  {{- if $.Values.postgres.passwordSecret }}
  password_file: postgres-password
  {{- end }}
cluster:
  secret_file: cluster-secret
{{- if eq (last .) "node" }}
  listen: 0.0.0.0:8070
allow_emulated_remote: {{ eq $.Values.node.accel "tcg" }}
vmm:
  accel: {{ $.Values.node.accel }}
s3:
  credentials_file: s3-credentials
  {{- range $key := list "bucket" "endpoint" "region" "prefix" }}
  {{- with get $.Values.s3 $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
{{- else }}
listen: 0.0.0.0:8080
data_listen: 0.0.0.0:8090
kubernetes:
  enabled: true
{{- end }}
{{- end }}

{{/* A component's config.toml. It takes a list: the root, and the component. */}}
{{- define "sandlot.config" -}}
{{- $ := first . -}}
{{- $own := ternary $.Values.node $.Values.gateway (eq (last .) "node") -}}
{{- $given := mergeOverwrite (deepCopy $.Values.config) (deepCopy $own.config) -}}
{{- $fixed := include "sandlot.fixedSettings" . | fromYaml -}}
{{- range $key, $value := $fixed -}}
  {{- if hasKey $given $key -}}
    {{- if not (and (kindIs "map" $value) (kindIs "map" (get $given $key))) -}}
      {{- fail (printf "config.%s is set by the chart: remove it" $key) -}}
    {{- end -}}
    {{- range $inner := keys $value -}}
      {{- if hasKey (get $given $key) $inner -}}
        {{- fail (printf "config.%s.%s is set by the chart: remove it" $key $inner) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $defaults := include "sandlot.defaultSettings" $ | fromYaml -}}
{{- range $key, $value := mergeOverwrite $defaults $given $fixed -}}
{{ toJson $key }} = {{ include "sandlot.toml" $value }}
{{ end -}}
{{- end }}
