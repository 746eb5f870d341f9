#!/usr/bin/env bash
# Usage: root.sh OUT
# Builds OUT/root.tar, the Debian system in the container image, with the builder of `base`.
# shellcheck disable=SC2034,SC2154,SC2317 # That builder reads and calls what is set here.
set -euo pipefail
# shellcheck source=SCRIPTDIR/../../templates/base/build.sh
source "$(dirname "$0")/../../templates/base/build.sh"

label=image
packages=(
  # What the binary links
  libarchive13 libcurl4 libfmt9 libnghttp2-14 libpq5 libseccomp2 libspdlog1.10 libsqlite3-0 libssl3
  libxxhash0 libzstd1 zlib1g
  # To run guests, and to build templates
  ca-certificates e2fsprogs erofs-utils qemu-system-x86 squashfs-tools-ng
)

customize() {
  useradd --no-create-home --home-dir /var/lib/sandlot --uid 10001 --user-group sandlot
  install --directory --owner sandlot --group sandlot /var/lib/sandlot
}

# As that of `base`, but what it leaves under the expected name is a tar file.
assemble() {
  say "installing Debian's packages"
  # shellcheck disable=SC2016 # mmdebstrap expands $1
  mmdebstrap "$@" --variant=apt --aptopt=apt.conf --dpkgopt=dpkg.conf \
    --customize-hook='chroot "$1" bash -euc "$(cat customize.sh)"' \
    "$suite" "$PWD/tree" - <sources.list
  forget_host "$PWD/tree"
  tar --create --numeric-owner --file root.img --directory tree .
}

out=$(realpath "$1")
(main "$out" >&2)
mv "$out/root.img" "$out/root.tar"
