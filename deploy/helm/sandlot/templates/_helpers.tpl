{{- define "sandlot.name" -}}
{{ .Release.Name }}
{{- end }}

{{- define "sandlot.selector" -}}
app.kubernetes.io/name: sandlot
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sandlot.labels" -}}
{{ include "sandlot.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "sandlot.clusterSecret" -}}
{{ .Values.clusterSecret | default (printf "%s-cluster" (include "sandlot.name" .)) }}
{{- end }}

{{/* Those below take a list: the root, and a component (gateway, node or migrate). */}}

{{- define "sandlot.selectorOf" -}}
{{ include "sandlot.selector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "sandlot.metadata" -}}
{{- $ := first . -}}
name: {{ include "sandlot.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "sandlot.labels" $ | nindent 2 }}
  app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* It has no version among its labels, so that a pod rolls only when something in it changes. */}}
{{- define "sandlot.podMetadata" -}}
labels:
  {{- include "sandlot.selectorOf" . | nindent 2 }}
annotations:
  sandlot.dev/config: {{ include "sandlot.config" . | sha256sum | quote }}
  {{- with (get (first .).Values (last .)).podAnnotations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "sandlot.podSettings" -}}
{{- $ := first . -}}
{{- $own := ternary $.Values.node $.Values.gateway (eq (last .) "node") -}}
# Kubernetes would otherwise set variables such as SANDLOT_PORT.
enableServiceLinks: false
automountServiceAccountToken: {{ eq (last .) "gateway" }}
nodeSelector:
  {{- merge (dict "kubernetes.io/os" "linux" "kubernetes.io/arch" "amd64") $own.nodeSelector | toYaml | nindent 2 }}
{{- with $own.tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $own.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- if ne (last .) "node" }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
{{- end }}
{{- end }}

{{- define "sandlot.containerSettings" -}}
{{- $ := first . -}}
image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources:
  {{- (ternary $.Values.node $.Values.gateway (eq (last .) "node")).resources | toYaml | nindent 2 }}
securityContext:
  {{- if eq (last .) "node" }}
  # For /dev/kvm, and to give each VMM its own namespaces, account and cgroup.
  privileged: true
  runAsUser: 0
  runAsGroup: 0
  {{- else }}
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  {{- end }}
{{- end }}

{{/* The volume for /etc/sandlot: the configuration, and the secrets that this component needs. */}}
{{- define "sandlot.settingsVolume" -}}
{{- $ := first . -}}
name: settings
projected:
  defaultMode: 288  # 0440
  sources:
    - configMap: {name: {{ include "sandlot.name" $ }}-{{ last . }}}
    {{- if ne (last .) "migrate" }}
    - secret:
        name: {{ include "sandlot.clusterSecret" $ | quote }}
        items: [{key: secret, path: cluster-secret}]
    {{- end }}
    {{- with $.Values.postgres.passwordSecret }}
    - secret:
        name: {{ quote . }}
        items: [{key: password, path: postgres-password}]
    {{- end }}
    {{- if eq (last .) "node" }}
    - secret:
        name: {{ $.Values.s3.credentialsSecret | quote }}
        items: [{key: credentials, path: s3-credentials}]
    {{- end }}
    {{- with $.Values.filesSecret }}
    - secret: {name: {{ quote . }}}
    {{- end }}
{{- end }}
