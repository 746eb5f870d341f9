#!/usr/bin/env bash
# Usage: build.sh OUT
# Builds OUT/root.img, the read-only root of the `base` template, from Debian. Needs no root.

# shellcheck source=SCRIPTDIR/../debian.sh
declare -F apt_sources >/dev/null || source "$(dirname "${BASH_SOURCE[0]}")/../debian.sh"

label=base
packages=("${base_packages[@]}")

dpkg_settings() {
  echo force-unsafe-io
  printf 'path-exclude=/usr/share/%s/*\n' doc info lintian locale man
  printf 'path-include=/usr/share/%s\n' 'doc/*/copyright' doc/apt/examples/sources.list 'man/man[1-9]'
}

# Runs as root inside the new system.
customize() {
  useradd --create-home --uid 1000 --user-group --groups sudo --shell /bin/bash user
  printf '%s\n' 'Defaults !fqdn' 'user ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
  chmod 440 /etc/sudoers.d/user
  ln -s yarnpkg /usr/bin/yarn
  printf '%s\n' '[global]' 'break-system-packages = true' 'root-user-action = ignore' >/etc/pip.conf
  mkdir -p /code /usr/local/lib/node_modules
  find /code /usr/local -type d -exec chmod 00777 {} +

  # Most commands start a login shell, so its profile starts no process and keeps the caller's PATH.
  cat >/etc/profile <<'PROFILE'
export PATH LANG="${LANG:-C.UTF-8}"
if [ -n "${PS1-}" ] && [ -n "${BASH-}" ]; then . /etc/bash.bashrc; fi
for script in /etc/profile.d/*.sh; do
  if [ -r "$script" ]; then . "$script"; fi
done
unset script
PROFILE
  cp /etc/skel/.profile /root/.profile
}

# Replaces what the tree $1 took over from the host.
forget_host() {
  rm -f "$1"/etc/{hostname,resolv.conf,apt/apt.conf.d/99mmdebstrap,apt/sources.list.d/*}
  find "$1"/{dev,run,tmp} -mindepth 1 -delete
  find "$1/var/log" -type f -delete
  : >"$1/etc/resolv.conf"
  echo sandbox >"$1/etc/hostname"
  printf '%s\n' '127.0.0.1 localhost' '::1 localhost' '127.0.1.1 sandbox' >"$1/etc/hosts"
  grep '^deb ' "$1/usr/share/doc/apt/examples/sources.list" >"$1/etc/apt/sources.list"
  # fakechroot leaves the tree's own path in absolute links.
  local link target
  find "$1" -type l -printf '%p\0%l\0' | while IFS= read -rd '' link && IFS= read -rd '' target; do
    [[ $target != "$1"/* ]] || ln -sfn "${target#"$1"}" "$link"
  done
}

# Runs in the work folder as root, real or not. The arguments go to mmdebstrap.
assemble() {
  say "installing Debian's packages, which takes a few minutes"
  # shellcheck disable=SC2016 # mmdebstrap expands $1
  mmdebstrap "$@" --variant=apt --aptopt=apt.conf --dpkgopt=dpkg.conf \
    --customize-hook='chroot "$1" bash -euc "$(cat customize.sh)"' \
    "$suite" "$PWD/tree" - <sources.list
  forget_host "$PWD/tree"
  say "writing the image"
  # Uncompressed, since emulated guests decompress slowly. Extended inodes keep each file's time,
  # without which Python distrusts its .pyc files.
  mkfs.erofs --quiet -E force-inode-extended root.img tree
}

# Sets as_root, a command prefix under which files can have any owner, and mmdebstrap's mode there.
choose_root() {
  as_root=(unshare --mount --pid --mount-proc --kill-child)
  mode=(--mode=unshare)
  ((EUID == 0)) || as_root+=(--map-root-user --map-auto)
  if "${as_root[@]}" true 2>/dev/null; then
    return
  elif ((EUID == 0)); then
    as_root=(env)
    mode=(--mode=root --skip=chroot/mount)
  else
    say "no user namespace with subordinate ids (package uidmap, /etc/subuid): using fakechroot"
    need fakechroot:fakechroot fakeroot:fakeroot
    # The wrappers must outlive an interrupted build, to stop fakeroot's daemon.
    as_root=(env --ignore-signal=TERM fakechroot fakeroot env --default-signal=TERM)
    mode=(--mode=fakechroot)
  fi
}

clean_up() {
  trap '' HUP INT TERM
  if [[ $builder ]]; then
    kill -TERM -- "-$builder" 2>/dev/null || true
    # unshare ignores SIGTERM, but takes its namespace along when it is killed.
    [[ ${as_root[0]} != unshare ]] || kill -KILL "$builder" 2>/dev/null || true
    wait "$builder" 2>/dev/null || true
  fi
  cd /
  "${as_root[@]}" rm -rf --one-file-system "$work"
}

main() {
  [[ $# == 1 && -d $1 ]] || die "usage: build.sh OUT, where OUT is an empty folder"
  export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
  need apt-get:apt mmdebstrap:mmdebstrap mkfs.erofs:erofs-utils setpriv:util-linux
  umask 022
  choose_root
  work=$(realpath "$1")/work builder=
  trap clean_up EXIT
  trap 'exit 1' HUP INT TERM
  mkdir -m 700 "$work"
  cd "$work"

  apt_sources >sources.list
  apt_settings >apt.conf
  dpkg_settings >dpkg.conf
  { declare -f customize && echo customize; } >customize.sh
  { declare -p label suite && declare -f say forget_host assemble && echo 'assemble "$@"'; } >assemble.sh

  # Of the caller's environment, only the proxies may reach the packages' scripts.
  local name
  for name in $(compgen -e); do
    [[ ${name,,} == *_proxy || $name == PATH || $name == LC_ALL ]] || export -n "${name?}"
  done
  TMPDIR=$work setsid setpriv --pdeathsig KILL "${as_root[@]}" bash -euo pipefail assemble.sh \
    "${mode[@]}" --include="${packages[*]}" &
  builder=$!
  wait "$builder"
  builder=
  mv root.img ..
}

# The lab sources this file, to build its own root with other packages.
(return 0 2>/dev/null) || main "$@" >&2
