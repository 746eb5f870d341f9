#include "node/builder/e2b_setup.h"

#include <string_view>

namespace sandlot::node::build {
namespace {

constexpr std::string_view kFunctions = R"sh(set -eu
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:$PATH
has() { command -v "$1" >/dev/null; }
add_user() {
  if id "$1" >/dev/null 2>&1; then return; fi
  shell=/bin/sh
  if [ -x /bin/bash ]; then shell=/bin/bash; fi
  if has useradd; then
    if grep -qs "^$1:" /etc/group; then group="--gid=$1"; else group=--user-group; fi
    useradd --create-home --shell "$shell" "$group" -- "$1"
    return
  fi
  mkdir -p /etc "/home/$1"
  [ -s /etc/passwd ] || echo "root:x:0:0::/root:$shell" >/etc/passwd
  [ -s /etc/group ] || echo 'root:x:0:' >/etc/group
  id=1000
  while grep -q "^[^:]*:[^:]*:$id:" /etc/passwd /etc/group; do id=$((id + 1)); done
  echo "$1:x:$id:$id::/home/$1:$shell" >>/etc/passwd
  echo "$1:x:$id:" >>/etc/group
  if [ -f /etc/shadow ]; then echo "$1:*:::::::" >>/etc/shadow; fi
  chown "$id:$id" "/home/$1"
}
)sh";

constexpr std::string_view kSetup = R"sh(
missing=
has bash || missing=bash
has sudo || missing="$missing sudo"
install() {
  if has apt-get; then
    apt-get update -qq &&
      DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
  elif has apk; then apk add --no-cache "$@"
  elif has dnf; then dnf install -qy "$@"
  elif has microdnf; then microdnf install -y "$@"
  elif has yum; then yum install -qy "$@"
  elif has zypper; then zypper --non-interactive install "$@"
  elif has pacman; then pacman -Sy --noconfirm "$@"
  else echo "The image has no package manager, so it stays without:" "$@"
  fi
}
if [ "$missing" ] && ! install $missing; then
  echo "Let builds reach the image's package mirror, or use an image that has:" $missing
  exit 1
fi

add_user user
mkdir -p /etc/sudoers.d /etc/profile.d /code /usr/local/bin /usr/local/lib
if [ ! -e /etc/sudoers.d/user ]; then
  echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
  chmod 440 /etc/sudoers.d/user
fi
if [ ! -e /etc/pip.conf ]; then
  printf '%s\n' '[global]' 'break-system-packages = true' 'root-user-action = ignore' >/etc/pip.conf
fi
if has find; then find /code /usr/local -type d ! -perm -777 -exec chmod 777 {} +; fi

# Every command runs in a login shell, and most images' profiles would replace the PATH from ENV.
if grep -Eqs '^[[:space:]]*(export )?PATH=' /etc/profile && ! grep -q path_given /etc/profile; then
  profile=$(cat /etc/profile)
  printf '%s\n' 'path_given=$PATH' "$profile" >/etc/profile
  echo 'PATH=${path_given:-$PATH}; unset path_given' >/etc/profile.d/00-keep-path.sh
fi
)sh";

}  // namespace

std::vector<std::string> e2bSetupCommand() {
  return {"/bin/sh", "-c", std::string(kFunctions).append(kSetup)};
}

std::vector<std::string> addUserCommand(const std::string& name) {
  return {"/bin/sh", "-c", std::string(kFunctions).append("add_user \"$1\""), "sh", name};
}

}  // namespace sandlot::node::build
