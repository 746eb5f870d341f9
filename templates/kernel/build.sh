#!/usr/bin/env bash
# Usage: build.sh OUT
# Turns Debian's cloud kernel into OUT/vmlinux and OUT/modules.cpio. Needs no root.
# The sandlot binary embeds this file and runs it alone, so it can source nothing.
set -euo pipefail

label=kernel
suite=bookworm
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
metapackage=linux-image-cloud-amd64
modules=(virtio_mmio virtio_blk virtio_console virtio_balloon virtio-rng
  vmw_vsock_virtio_transport crc32c_generic overlay erofs squashfs)

say() { printf '%s: %s\n' "$label" "$*" >&2; }

die() {
  say "$@"
  exit 1
}

# Takes TOOL:PACKAGE pairs, and names all that are missing at once.
need() {
  local pair missing=()
  for pair; do
    command -v "${pair%:*}" >/dev/null || missing+=("${pair%:*} (package ${pair#*:})")
  done
  ((${#missing[@]} == 0)) || die "install these with apt first: ${missing[*]}"
}

# Prints the URI of the host's mirror of the archive labelled $1, whose suites end in $2.
# shellcheck disable=SC2016 # $(FIELD) is apt's syntax
host_mirror() {
  {
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1" 'Identifier: Packages'
    # Before the first `apt-get update` the origins are unknown, so go by the names.
    apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' 'Component: main' |
      sed -En "s/^(.*debian.*) [a-z]+$2\$/\1/p"
  } | sed -En '/^cdrom:/d; s,/$,,; p' | sed -n 1p
}

apt_sources() {
  local main security signed="[signed-by=$keyring]"
  [[ -r $keyring ]] || die "install this with apt first: $keyring (package debian-archive-keyring)"
  main=$(host_mirror Debian '')
  security=$(host_mirror Debian-Security -security)
  [[ $main ]] || die "apt knows no Debian mirror: add one to its sources and run 'apt-get update'"
  echo "deb $signed $main $suite main"
  [[ -z $security ]] || echo "deb $signed $security $suite-security main"
}

# The host's proxy, TLS and login settings, without its hooks, pins and sources.
apt_settings() {
  apt-config dump | grep -Ei '^Acquire::(https?::|Force|Check-(Date|Valid-Until))' || true
  echo 'Acquire::Languages "none"; Acquire::Retries "3"; APT::Sandbox::User "root";'
  echo 'Dir::Etc::netrc "/etc/apt/auth.conf"; Dir::Etc::netrcparts "/etc/apt/auth.conf.d";'
}

# Unpacks the package into $work/tree, with an apt whose state is all under $work.
download() {
  local package
  mkdir -p "$work"/apt/{etc/apt/{apt.conf,preferences,sources.list}.d,var/lib/apt/lists/partial}
  apt_sources >"$work/apt/etc/apt/sources.list"
  {
    apt_settings
    echo "Dir \"$work/apt/\"; Dir::State::status \"/dev/null\";"
    echo 'Dir::Cache::pkgcache "../../../pkgcache.bin"; Dir::Cache::srcpkgcache "";'
  } >"$work/apt.conf"
  mkdir -p "$work/apt/var/cache/apt/archives/partial"
  local -x APT_CONFIG=$work/apt.conf
  say "reading Debian's package lists"
  apt-get -qq --error-on=any update
  package=$(apt-cache depends "$metapackage" | sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
  [[ $package ]] || die "the mirror has no $metapackage"
  say "downloading $package"
  apt-get -qq download "$package"
  dpkg-deb --extract ./*.deb tree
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

main() {
  [[ $# == 1 && -d $1 ]] || die "usage: build.sh OUT, where OUT is an empty folder"
  export PATH=$PATH:/usr/sbin:/sbin LC_ALL=C
  need apt-get:apt dpkg-deb:dpkg lz4:lz4 cpio:cpio depmod:kmod fakeroot:fakeroot
  umask 022
  work=$(realpath "$1")/work
  trap 'rm -rf "$work"' EXIT
  trap 'exit 1' HUP INT TERM
  mkdir -m 700 "$work"
  cd "$work"
  export TMPDIR=$work

  download
  local images=(tree/boot/vmlinuz-*)
  say "unpacking the kernel and its modules"
  unpack_kernel "${images[0]}" >vmlinux
  pack_modules "${images[0]#*vmlinuz-}" >modules.cpio
  mv vmlinux modules.cpio ..
}

# The lab sources this file, to build the same kernel with more modules.
(return 0 2>/dev/null) || main "$@" >&2
