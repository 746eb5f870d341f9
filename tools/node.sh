# Node.js and the npm packages, for the dashboard and for the tests of E2B's JavaScript clients.

node_tests=$repo/tests/e2b/node
node=$build/node/node

# Any version can bundle the dashboard. Without one, the build says what it leaves out.
install_npm() { command -v npm >/dev/null || (install_packages npm) || true; }

is_new_node() {
  "$1" -e 'const [major, minor] = process.versions.node.split(".").map(Number);
    process.exit(major > 22 || (major === 22 && minor >= 19) ? 0 : 1);' 2>/dev/null
}

# Links $node to the one on PATH, or else to conda-forge's. Debian 12's is too old.
find_node() {
  local conda=$build/node/conda found
  ! is_new_node "$node" || return 0
  found=$(command -v node) || true
  if ! is_new_node "$found" || ! command -v npm >/dev/null; then
    command -v micromamba >/dev/null || return
    say "installing Node.js 22"
    micromamba create --yes --quiet --root-prefix "$build/node/mamba" --prefix "$conda" \
      --override-channels --channel conda-forge 'nodejs>=22.19,<23' || return
    found=$conda/bin/node
  fi
  ln -sfn "$found" "$node"
}

npm_in() { PATH=$(dirname "$(readlink "$node")"):$PATH npm --prefix "$@" --no-update-notifier; }

sync_node_modules() {
  local lock=$1/package-lock.json installed=$1/node_modules/.installed-lock.json
  find_node || return
  ! cmp -s "$lock" "$installed" || return 0
  say "installing ${lock#"$repo"/}"
  npm_in "$1" ci --ignore-scripts --no-audit --no-fund --loglevel error || return
  cp "$lock" "$installed"
}

# Installs the packages of folder $1. False, and says so, where Node.js cannot be had. CI must not
# do without it.
set_up_node_in() {
  local problem="${1#"$repo"/} needs npm's packages, and Node.js 22.19 or micromamba on PATH"
  ! set_up locked "$build/node" sync_node_modules "$1" || return 0
  [[ ${CI-} != true ]] || die "$problem"
  say "skipping: $problem"
  return 1
}

set_up_node() { set_up_node_in "$node_tests"; }

eslint() {
  set_up_node || return 0
  "$node" "$node_tests/node_modules/eslint/bin/eslint.js" --max-warnings 0 \
    --config "$node_tests/eslint.config.js" templates tests
}

# Runs a script of web/package.json.
dashboard_script() {
  set_up_node_in "$repo/web" || return 0
  npm_in "$repo/web" run --silent "$1"
}
