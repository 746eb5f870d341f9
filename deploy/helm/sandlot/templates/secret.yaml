{{- if not .Values.clusterSecret }}
{{- $earlier := lookup "v1" "Secret" .Release.Namespace (include "sandlot.clusterSecret" .) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "sandlot.metadata" (list . "cluster") | nindent 2 }}
  annotations:
    # The tenants' secrets in the database cannot be read without it.
    helm.sh/resource-policy: keep
immutable: true
data:
  secret: {{ dig "data" "secret" (randAlphaNum 48 | b64enc) $earlier | quote }}
{{- end }}
