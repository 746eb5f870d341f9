{{- with .Values.ingress }}
{{- if .enabled }}
{{- $domain := .domain }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "sandlot.metadata" (list $ "gateway") | nindent 2 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tlsSecret }}
  tls:
    - hosts: [api.{{ $domain }}, data.{{ $domain }}, "*.{{ $domain }}"]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    {{- range $host := list "api" "data" "*" }}
    - host: "{{ $host }}.{{ $domain }}"
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "sandlot.name" $ }}-gateway
                port: {name: {{ ternary "api" "data" (eq $host "api") }}}
    {{- end }}
{{- end }}
{{- end }}
