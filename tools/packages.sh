# What ./dev installs: Debian 12's packages, and Python's in virtual environments.

mapfile -t runtime_packages < <(grep '^[a-z]' "$repo/deploy/debian/runtime-packages")
build_packages=(
  ccache cmake g++ mold ninja-build pkgconf
  libarchive-dev libboost1.81-dev libboost-json1.81-dev libboost-url1.81-dev libcli11-dev
  libcurl4-openssl-dev libfmt-dev libnghttp2-dev libprotozero-dev libseccomp-dev libspdlog-dev
  libpq-dev libsqlite3-dev libssl-dev libtomlplusplus-dev libxxhash-dev libzstd-dev zlib1g-dev
  "${runtime_packages[@]}"
)
packaging_packages=(dpkg-dev file)
test_packages=(
  ca-certificates curl jq libgmock-dev libgtest-dev librapidcheck-dev openssl procps python3-venv
  busybox-static docker-registry git iproute2 musl-tools util-linux zstd
  chromium-headless-shell fonts-dejavu-core
  fish groff-base zsh "${packaging_packages[@]}"
)
lint_packages=(ca-certificates clang-19 clang-format-19 clang-tidy-19 clang-tools-19 git python3-venv shellcheck)
lab_packages=(busybox-static git)

install_packages() { locked "$build/packages" install_missing "$@"; }

install_missing() {
  command -v dpkg-query >/dev/null || die "this is not Debian; see docs/development.md for the packages"
  local package installed missing=() sudo=()
  installed=$(dpkg-query --show --showformat ' ${db:Status-Status}=${Package} ' "$@" 2>/dev/null) || true
  for package; do
    [[ $installed == *" installed=$package "* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    sudo=(sudo "--preserve-env=http_proxy,https_proxy,no_proxy")
  fi
  say "installing ${missing[*]}"
  # A broken third-party source fails the update, but need not fail the installation.
  "${sudo[@]}" apt-get -qq update || say "some package lists could not be updated"
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
    install --no-install-recommends --no-remove "${missing[@]}"
}

# Brings the virtual environment $1 in line with the requirements file $2. It is made from Debian's
# Python, whatever is first on PATH, so that it also works inside the lab.
sync_venv() {
  ! cmp -s "$2" "$1/requirements.txt" || return 0
  say "installing ${2#"$repo"/}"
  /usr/bin/python3 -m venv "$1"
  "$1/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$2"
  cp "$2" "$1/requirements.txt"
}
