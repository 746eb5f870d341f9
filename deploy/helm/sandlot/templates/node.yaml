{{- $it := list . "node" }}
{{- $hasKvm := eq .Values.node.accel "kvm" }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "sandlot.metadata" $it | nindent 2 }}
spec:
  # One node at a time, whose sandboxes move to the others. Two pods cannot share a data folder.
  updateStrategy:
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  selector:
    matchLabels:
      {{- include "sandlot.selectorOf" $it | nindent 6 }}
  template:
    metadata:
      {{- include "sandlot.podMetadata" $it | nindent 6 }}
    spec:
      {{- include "sandlot.podSettings" $it | nindent 6 }}
      # SIGTERM starts the drain. What still runs after this long is killed.
      terminationGracePeriodSeconds: {{ int .Values.node.terminationGracePeriodSeconds }}
      containers:
        - name: node
          {{- include "sandlot.containerSettings" $it | nindent 10 }}
          args: [supervise, --, serve, --config, /etc/sandlot/config.toml]
          env:
            - name: SANDLOT_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: SANDLOT_ADVERTISE
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: cluster, containerPort: 8070}
            - {name: metrics, containerPort: 9090}
          # No liveness or startup probe: restarting the container would end every VM in it.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: settings, mountPath: /etc/sandlot, readOnly: true}
            - {name: data, mountPath: /var/lib/sandlot}
            {{- if $hasKvm }}
            - {name: kvm, mountPath: /dev/kvm}
            {{- end }}
      volumes:
        - {{ include "sandlot.settingsVolume" $it | indent 10 | trim }}
        - name: data
          hostPath: {path: {{ .Values.node.dataPath | quote }}, type: DirectoryOrCreate}
        {{- if $hasKvm }}
        - name: kvm
          hostPath: {path: /dev/kvm, type: CharDevice}
        {{- end }}
