# Paths and helpers for all of ./dev's parts.

build=$repo/build
sandlot=$build/bin/sandlot
PATH=$PATH:/usr/sbin:/sbin

say() { printf 'dev: %s\n' "$*" >&2; }

die() {
  say "$@"
  exit 1
}

usage_error() {
  say "$*; see './dev help'"
  exit 2
}

# Runs a preparing step, leaving stdin and stdout to the user's command.
set_up() { "$@" </dev/null >&2; }

# Runs a step in a subshell while no other ./dev works in folder $1.
locked() {
  mkdir -p "$1"
  (
    exec {lock}<"$1"
    flock --nonblock "$lock" || { say "waiting for another ./dev in $1" && flock "$lock"; }
    # Daemons that the step starts must not inherit the lock.
    "${@:2}" {lock}<&-
  )
}

# Makes folder $1 a copy of the cache as it is now, for a run beside one that will change it.
copy_cache() {
  local cache=${SANDLOT_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/sandlot}
  rm -rf "$1"
  cp --archive --link "$cache" "$1" 2>/dev/null || { rm -rf "$1" && cp --archive "$cache" "$1"; }
}

# Starts a command in a process group of its own, with its output in file $1. It ends with this
# shell, unless `join_background` has waited for it.
in_background() {
  background_log=$1
  set -m
  "${@:2}" </dev/null >"$background_log" 2>&1 &
  background_pid=$!
  set +m
  trap 'kill -- "-$background_pid" 2>/dev/null || true' EXIT
}

join_background() {
  local status=0
  wait "$background_pid" || status=$?
  trap - EXIT
  cat "$background_log"
  return "$status"
}

# Prints the checkout's files that match the given patterns, committed or not, each ended by NUL.
source_files() {
  local file
  git -C "$repo" ls-files -z --cached --others --exclude-standard -- "$@" |
    while IFS= read -rd '' file; do
      [[ ! -e $repo/$file ]] || printf '%s\0' "$file"
    done
}
