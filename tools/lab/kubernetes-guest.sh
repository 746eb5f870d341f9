# Makes the lab a Kubernetes node, with containerd and a kubelet, whose logs go to stderr.
# /lab/node holds kubeconfig, ca.crt and settings.sh.
set -euo pipefail
[[ $(</proc/sys/kernel/hostname) == lab ]] || { echo 'this runs only inside the lab' >&2 && exit 1; }
# shellcheck source=/dev/null # sets address, router, pod_range and registry
source /lab/node/settings.sh

set_up_network() {
  local serial
  serial=$(grep -lx modules /sys/block/vd*/serial)
  serial=${serial%/serial}
  mkdir -p /run/modules
  mount -t erofs -o ro "/dev/${serial##*/}" /run/modules
  ln -s /run/modules/modules /usr/lib/modules
  busybox modprobe virtio_net
  ip address add "$address/16" dev eth0
  ip link set eth0 up
  ip route add default via "$router"
  echo 1 >/proc/sys/net/ipv4/ip_forward
  mkdir -p /etc/cni/net.d
  cat >/etc/cni/net.d/pods.conflist <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp",
  "ipam": {"type": "host-local", "subnet": "$pod_range", "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON
}

# Only the scratch disk is large, and can hold overlays.
set_up_folders() {
  local folder
  for folder in lib/containerd lib/kubelet lib/sandlot log; do
    mkdir -p "/tmp/$folder" "/var/$folder"
    mount --bind "/tmp/$folder" "/var/$folder"
  done
  mount --make-rshared /
  tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
}

start_containerd() {
  mkdir -p "/etc/containerd/hosts/$registry"
  printf '[host."http://%s"]\n' "$registry" >"/etc/containerd/hosts/$registry/hosts.toml"
  cat >/etc/containerd/config.toml <<TOML
version = 2
[timeouts]
"io.containerd.timeout.shim.load" = "60s"
"io.containerd.timeout.task.state" = "60s"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$registry/pause:latest"
disable_apparmor = true
cni.bin_dir = "/lab/bin"
registry.config_path = "/etc/containerd/hosts"
TOML
  containerd --log-level warn &
  until [[ -S /run/containerd/containerd.sock ]]; do sleep 1; done
}

# Its periodic work is slowed down, to leave the one emulated CPU to the pods.
run_kubelet() {
  cat >/etc/kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: ""}, anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
runtimeRequestTimeout: 30m
volumeStatsAggPeriod: 1h
YAML
  kubelet --config /etc/kubelet.yaml --kubeconfig /lab/node/kubeconfig --node-ip "$address" \
    --housekeeping-interval 1m
}

set_up_network
set_up_folders
start_containerd
run_kubelet
