{{- $it := list . "gateway" }}
{{- $name := printf "%s-gateway" (include "sandlot.name" .) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sandlot.metadata" $it | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sandlot.metadata" $it | nindent 2 }}
spec:
  {{- if not .Values.gateway.autoscaling.enabled }}
  replicas: {{ .Values.gateway.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "sandlot.selectorOf" $it | nindent 6 }}
  template:
    metadata:
      {{- include "sandlot.podMetadata" $it | nindent 6 }}
    spec:
      {{- include "sandlot.podSettings" $it | nindent 6 }}
      serviceAccountName: {{ $name }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "sandlot.selectorOf" $it | nindent 14 }}
      containers:
        - name: gateway
          {{- include "sandlot.containerSettings" $it | nindent 10 }}
          args: [serve, --config, /etc/sandlot/config.toml]
          ports:
            - {name: api, containerPort: 8080}
            - {name: data, containerPort: 8090}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          # /healthz does not depend on PostgreSQL.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            # New connections arrive until every proxy has heard that the pod is ending.
            preStop:
              exec: {command: [sleep, "5"]}
          volumeMounts:
            - {name: settings, mountPath: /etc/sandlot, readOnly: true}
            - {name: data, mountPath: /var/lib/sandlot}
      volumes:
        - {{ include "sandlot.settingsVolume" $it | indent 10 | trim }}
        # It holds the keys that `sandlot env` prints, so it stays off the disk.
        - name: data
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "sandlot.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "sandlot.selectorOf" $it | nindent 6 }}
{{- with .Values.gateway.autoscaling }}
{{- if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "sandlot.metadata" $it | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .targetCPUUtilizationPercentage }}}
{{- end }}
{{- end }}
