{{- $it := list . "migrate" }}
# A hook runs before the release's own objects change, so it brings its own configuration.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sandlot.metadata" $it | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  config.toml: |
    {{- include "sandlot.config" $it | trim | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "sandlot.metadata" $it | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "sandlot.selectorOf" $it | nindent 8 }}
      {{- with .Values.gateway.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "sandlot.podSettings" $it | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: migrate
          {{- include "sandlot.containerSettings" $it | nindent 10 }}
          args: [admin, migrate-schema, --config, /etc/sandlot/config.toml]
          volumeMounts:
            - {name: settings, mountPath: /etc/sandlot, readOnly: true}
      volumes:
        - {{ include "sandlot.settingsVolume" $it | indent 10 | trim }}
