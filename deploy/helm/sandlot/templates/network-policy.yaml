{{- if .Values.networkPolicy.enabled }}
{{- range $component := list "gateway" "node" }}
---
# What goes out is not limited here: a node applies each sandbox's own policy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sandlot.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sandlot.selectorOf" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- if eq $component "gateway" }}
    - ports: [{port: 8080}, {port: 8090}]
      {{- with $.Values.networkPolicy.clientsFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- else }}
    - ports: [{port: 8070}]
      from:
        - podSelector:
            matchLabels:
              {{- include "sandlot.selectorOf" (list $ "gateway") | nindent 14 }}
    {{- end }}
    - ports: [{port: 9090}]
      {{- with $.Values.networkPolicy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
{{- end }}
