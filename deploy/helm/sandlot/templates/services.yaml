apiVersion: v1
kind: Service
metadata:
  {{- include "sandlot.metadata" (list . "gateway") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "sandlot.selectorOf" (list . "gateway") | nindent 4 }}
  ports:
    - {name: api, port: 8080, targetPort: api}
    - {name: data, port: 8090, targetPort: data}
---
# Lists every gateway and node, for Prometheus.
apiVersion: v1
kind: Service
metadata:
  {{- include "sandlot.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "sandlot.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
