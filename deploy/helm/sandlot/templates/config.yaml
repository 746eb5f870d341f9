{{- range $component := list "gateway" "node" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sandlot.metadata" (list $ $component) | nindent 2 }}
data:
  config.toml: |
    {{- include "sandlot.config" (list $ $component) | trim | nindent 4 }}
{{- end }}
