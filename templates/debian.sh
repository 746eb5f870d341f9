# shellcheck shell=bash disable=SC2034,SC2154 # The recipes set label, and read what is set here.
# What the recipes share. The sandlot binary embeds each recipe with this file in front of it.
set -euo pipefail

suite=bookworm
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
base_packages=(ca-certificates curl git iproute2 jq less mount netbase openssh-client procps sudo
  tzdata unzip xz-utils g++ gcc libc6-dev make patch pkgconf
  python-is-python3 python3 python3-dev python3-pip python3-venv nodejs npm yarnpkg)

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

# Moves to a new folder, $work, inside $1. It is removed when the recipe ends.
enter_work_folder() {
  umask 022
  work=$(realpath "$1")/work
  trap 'rm -rf "$work"' EXIT
  trap 'exit 1' HUP INT TERM
  mkdir -m 700 "$work"
  cd "$work"
  export TMPDIR=$work
}

# From now on apt sees Debian's packages, none of them installed, and keeps its state under $work.
use_private_apt() {
  mkdir -p "$work"/apt/etc/apt/{apt.conf,preferences,sources.list}.d
  mkdir -p "$work"/apt/var/{lib/apt/lists,cache/apt/archives}/partial
  apt_sources >"$work/apt/etc/apt/sources.list"
  : >"$work/apt/status"
  {
    apt_settings
    echo "Dir \"$work/apt/\"; Dir::State::status \"$work/apt/status\";"
    echo 'Dir::Cache::pkgcache "pkgcache.bin"; APT::Install-Recommends "false";'
  } >"$work/apt.conf"
  export APT_CONFIG=$work/apt.conf
  say "reading Debian's package lists"
  apt-get -qq --error-on=any update
}
