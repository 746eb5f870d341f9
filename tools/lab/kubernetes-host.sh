#!/usr/bin/env bash
# Usage: kubernetes-host.sh --prepare | FOLDER
# Runs the lab as a Kubernetes node until it is told to end. Its network card is the TAP device `lab`,
# and FOLDER holds what kubernetes-guest.sh reads. --prepare does all that needs Debian's mirror.
# shellcheck disable=SC2034,SC2317 # host.sh reads and calls what is set here.
set -euo pipefail
repo=$(realpath "$(dirname "$0")/../..")
source "$repo/tools/common.sh"
source "$repo/tools/lab/host.sh"

runtime_packages=(containerd containernetworking-plugins runc)

# They are unpacked, not installed, so that no daemon starts on this machine.
unpack_runtime() (
  label=lab
  source "$repo/templates/debian.sh"
  out=$1
  enter_work_folder "$out"
  use_private_apt
  apt-get -qq download "${runtime_packages[@]}"
  for package in *.deb; do dpkg-deb --extract "$package" tree; done
  mkdir "$out/bin"
  mv tree/usr/bin/{containerd,containerd-shim-runc-v2} tree/usr/sbin/runc \
    tree/usr/lib/cni/{host-local,loopback,ptp} "$out/bin"
)

# Pods bring their own files, so the disk starts empty.
gather_scratch() {
  refresh runtime unpack_runtime < <(declare -p runtime_packages && declare -f unpack_runtime)
  ln "$lab/kernel/modules.img" "$run"
  mke2fs -q -t ext4 -O ^has_journal,sparse_super2 -N 262144 -m 0 -E root_owner=0:0,num_backup_sb=0 \
    "$run/disk.img" 64G >/dev/null
}

add_programs() {
  cp --link "$lab"/runtime/bin/* "$build/cluster-tools/bin/kubelet" "$1/bin"
  cp --recursive "$settings" "$1/node"
}

add_devices() {
  add_disk modules modules.img readonly=on
  qemu+=(-netdev "tap,id=net,ifname=lab,script=no,downscript=no" -device "virtio-net-device,netdev=net")
}

if [[ ${1-} == --prepare ]]; then
  mkdir -p "$lab"
  run=$(mktemp -d "$lab/run-XXXXXX")
  trap 'rm -rf "$run"' EXIT
  locked "$lab" gather_system
else
  [[ $# == 1 && -d $1 ]] || die "usage: kubernetes-host.sh --prepare | FOLDER"
  settings=$(realpath "$1")
  lab_command=(bash tools/lab/kubernetes-guest.sh)
  run_lab
fi
