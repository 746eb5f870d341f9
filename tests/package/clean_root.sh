#!/usr/bin/env bash
# Usage: clean_root.sh DEB FOLDER CACHE, as root, in new mount and process namespaces.
# Installs the package in a minimal Debian, uses it as an ordinary user, and purges it.
set -euo pipefail
repo=$(realpath "$(dirname "$0")/../..")
# shellcheck source=SCRIPTDIR/../../templates/debian.sh
source "$repo/templates/debian.sh"
label=clean-root
deb=$1 root=$2/root cache=$3
PATH=/usr/sbin:/usr/bin

mkdir "$root"
mount -t tmpfs -o mode=755 none "$root"
apt_settings >"$2/apt.conf"
apt_sources | mmdebstrap --quiet --mode=root --variant=apt --aptopt="$2/apt.conf" \
  --customize-hook="upload $deb /sandlot.deb" \
  --customize-hook="chroot $root apt-get -qq install --no-install-recommends /sandlot.deb" \
  "$suite" "$root" - >&2

digest=$(cat "$repo/templates/debian.sh" "$repo/templates/base/build.sh" | sha256sum)
chroot "$root" useradd --create-home alice
mkdir -p "$root"/home/alice/.{cache,config}/sandlot
cp --archive "$cache/base-${digest::32}" "$root/home/alice/.cache/sandlot"
# So that nothing of the guest's leaves this machine.
printf '%s\n' '[egress]' 'resolvers = ["127.0.0.1:1"]' 'upstream_proxy = "http://127.0.0.1:1"' \
  >"$root/home/alice/.config/sandlot/config.toml"
chroot "$root" chown --recursive alice: /home/alice

# Not a chroot, in which the kernel would refuse QEMU its user namespace.
mount -t proc proc "$root/proc"
cd "$root"
mkdir old
pivot_root . old
/old/usr/bin/umount --lazy /old
cd /

as_alice() { setpriv --reuid=alice --regid=alice --init-groups --reset-env "$@"; }
id --name --groups sandlot
as_alice whoami
as_alice sandlot run --accel tcg -- uname -a </dev/null
dpkg --purge sandlot >&2
[[ -e /usr/bin/sandlot ]] || echo purged
