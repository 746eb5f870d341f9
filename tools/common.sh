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

# Prints the checkout's files that match the given patterns, committed or not, each ended by NUL.
source_files() {
  local file
  git -C "$repo" ls-files -z --cached --others --exclude-standard -- "$@" |
    while IFS= read -rd '' file; do
      [[ ! -e $repo/$file ]] || printf '%s\0' "$file"
    done
}
