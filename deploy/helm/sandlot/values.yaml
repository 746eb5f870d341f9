# docs/kubernetes.md explains these. Secrets are named here, never written here.

image:
  repository: ""  # Required: where `./dev image --push` put it.
  tag: ""         # By default the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

postgres:
  url: ""             # Required, and with no password: postgresql://sandlot@db/sandlot
  passwordSecret: ""  # A Secret with the key `password`.

s3:
  bucket: ""             # Required.
  endpoint: ""           # By default AWS's, for the region.
  region: us-east-1
  prefix: ""
  credentialsSecret: ""  # Required: a Secret whose key `credentials` is an AWS credentials file.

# A Secret whose key `secret` has 32 or more random characters. By default the chart makes one.
clusterSecret: ""
# A Secret whose keys become files beside the configuration, for settings that name a file.
filesSecret: ""

# Further settings of docs/configuration.md, for every pod. A change rolls the nodes too.
config: {}

gateway:
  replicas: 2
  config: {}
  resources:
    requests: {cpu: 250m, memory: 256Mi}
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    targetCPUUtilizationPercentage: 70
  nodeSelector: {}
  tolerations: []
  podAnnotations: {}
  priorityClassName: ""

node:
  accel: kvm  # `tcg` emulates, which is for trials: it is no security boundary.
  dataPath: /var/lib/sandlot
  # How long a pod that is told to stop may take to put its sandboxes into S3.
  terminationGracePeriodSeconds: 1800
  config: {}
  resources:  # The VMs count towards these, so request what you want to keep for them.
    requests: {cpu: 250m, memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  podAnnotations: {}
  # The kubelet evicts no pod of this class. An eviction would end the VMs with no drain.
  priorityClassName: system-node-critical

service:
  type: ClusterIP
  annotations: {}

ingress:
  enabled: false
  domain: ""     # The API is at api.DOMAIN, the data plane at data.DOMAIN, previews at *.DOMAIN.
  tlsSecret: ""  # A certificate for *.DOMAIN.
  className: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Each is a list of NetworkPolicy peers. An empty one admits everybody.
  clientsFrom: []
  metricsFrom:
    - podSelector: {}
