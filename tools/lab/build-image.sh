#!/usr/bin/env bash
# Usage: build-image.sh kernel|root OUT
# Builds one part of the lab's system with the templates' own builders.
set -euo pipefail
templates=$(dirname "$0")/../../templates

if [[ $1 == kernel ]]; then
  source "$templates/kernel/build.sh"
  modules=(virtio_mmio virtio_blk virtio_console virtio-rng overlay erofs kvm-amd tun veth)
else
  source "$templates/base/build.sh"
  packages=(busybox-static ca-certificates cpio curl e2fsprogs iproute2 less mount procps python3
    qemu-system-x86 strace sudo)
  customize() {
    groupadd --system --force kvm
    useradd --create-home --uid 1000 --user-group --groups kvm --shell /bin/bash user
  }
fi
label=lab
main "$2" >&2
