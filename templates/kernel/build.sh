#!/usr/bin/env bash
# Usage: build.sh OUT
# Turns Debian's cloud kernel into OUT/vmlinux, OUT/modules.cpio (the modules that a boot needs) and
# OUT/modules.img (all of them, as a drive for every sandbox). Needs no root.

# shellcheck source=SCRIPTDIR/../debian.sh
declare -F apt_sources >/dev/null || source "$(dirname "${BASH_SOURCE[0]}")/../debian.sh"

label=kernel
metapackage=linux-image-cloud-amd64
modules=(virtio_mmio virtio_blk virtio_console virtio_balloon virtio-rng
  vmw_vsock_virtio_transport crc32c_generic overlay erofs squashfs
  veth nf_tables nfnetlink_queue nft_queue nft_tproxy)

# Unpacks the kernel into $work/tree, and BusyBox into $work/busybox.
download() {
  local package
  use_private_apt
  package=$(apt-cache depends "$metapackage" | sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
  [[ $package ]] || die "the mirror has no $metapackage"
  say "downloading $package"
  apt-get -qq download "$package" busybox-static
  dpkg-deb --extract linux-image-*.deb tree
  dpkg-deb --extract busybox-static_*.deb busybox
}

# Prints the unsigned number of $3 bytes at offset $2 of file $1.
number_at() { od -An -j "$2" -N "$3" -t "u$3" "$1"; }

# The offsets are those of the x86 boot protocol. The payload's last four bytes are its size.
unpack_kernel() {
  local start length
  start=$((($(number_at "$1" 0x1f1 1) + 1) * 512 + $(number_at "$1" 0x248 4)))
  length=$(($(number_at "$1" 0x24c 4) - 4))
  dd if="$1" bs=1M iflag=skip_bytes,count_bytes skip="$start" count="$length" status=none | lz4 -dc
}

# Prints the modules' files, each after those it needs. Accelerated ciphers are left out, because
# they refuse to load on a CPU that lacks their instructions.
module_files() {
  depmod --basedir tree "$1"
  modprobe --config /dev/null --dirname tree --set-version "$1" --show-depends --all "${modules[@]}" |
    sed -En '\,/arch/x86/crypto/,d; s/^insmod (.*\.ko) *$/\1/p' | awk '!seen[$0]++'
}

pack_modules() {
  local file files count=0
  files=$(module_files "$1")
  mkdir -p initramfs/{dev,modules}
  while read -r file; do
    count=$((count + 1))
    cp "$file" "initramfs/modules/$(printf %02d "$count")-${file##*/}"
  done <<<"$files"
  env -C initramfs fakeroot sh -ec 'mknod -m 600 dev/console c 5 1
    find dev modules -exec touch -d @0 {} +
    find dev modules | sort | cpio --quiet --create --format=newc --owner=0:0 --reproducible'
}

# BusyBox stands in for an image's missing modprobe or shell.
pack_drive() {
  mkdir drive
  mv tree/lib/modules busybox/bin/busybox drive/
  ln -s busybox drive/modprobe
  ln -s busybox drive/sh
  mkfs.erofs --quiet --all-root -T0 -U 00000000-0000-0000-0000-000000000000 modules.img drive
}

main() {
  [[ $# == 1 && -d $1 ]] || die "usage: build.sh OUT, where OUT is an empty folder"
  export PATH=$PATH:/usr/sbin:/sbin LC_ALL=C
  need apt-get:apt dpkg-deb:dpkg lz4:lz4 cpio:cpio depmod:kmod fakeroot:fakeroot mkfs.erofs:erofs-utils
  enter_work_folder "$1"

  download
  local images=(tree/boot/vmlinuz-*)
  say "unpacking the kernel and its modules"
  unpack_kernel "${images[0]}" >vmlinux
  pack_modules "${images[0]#*vmlinuz-}" >modules.cpio
  pack_drive
  mv vmlinux modules.cpio modules.img ..
}

# The lab sources this file, to build the same kernel with more modules.
(return 0 2>/dev/null) || main "$@" >&2
