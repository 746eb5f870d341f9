# The programs that a fleet is tested with, and its test suites.

cluster_tools=$build/cluster-tools
conda_programs=(
  etcd=3.4.16 kubernetes-client=1.34.3 kubernetes-helm=4.2.0 kubernetes-server=1.34.3
  seaweedfs=4.18 tilt=0.36.3
)

# What a plain `./dev test` runs on a fleet: its own tests, and each kind of traffic through it.
cluster_sample=(
  tests/cluster tests/native/test_{commands,exec,operations,ports,sandboxes,websocket}.py
  tests/e2b/test_{e2b_sandboxes,envd_commands,envd_files,port_proxy}.py
)

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# Tests start their own servers, so the packages are kept from leaving any on the system.
install_servers() {
  local no_database=/etc/postgresql-common/createcluster.d/sandlot.conf had_haproxy status=0
  had_haproxy=$(command -v haproxy) || true
  [[ ! $had_haproxy || ! -x /usr/lib/postgresql/15/bin/postgres ]] || return 0
  echo 'create_main_cluster = false' | as_root install -D -m 644 /dev/stdin "$no_database" || return
  (install_missing haproxy postgresql-15) || status=$?
  as_root rm "$no_database"
  if [[ ! $had_haproxy && -d /run/systemd/system ]]; then as_root systemctl disable --now haproxy; fi
  return "$status"
}

sync_conda_programs() {
  local program missing=''
  for program in "${conda_programs[@]}"; do
    compgen -G "$cluster_tools/conda-meta/${program/=/-}-*.json" >/dev/null || missing=yes
  done
  [[ $missing ]] || return 0
  command -v micromamba >/dev/null || { say "micromamba is not on PATH" && return 1; }
  say "installing ${conda_programs[*]}"
  rm -rf "$cluster_tools"
  micromamba create --yes --quiet --root-prefix "$build/mamba" --prefix "$cluster_tools" \
    --override-channels --channel conda-forge "${conda_programs[@]}"
}

install_cluster_tools() {
  locked "$build/packages" install_servers && locked "$build/mamba" sync_conda_programs
}

can_test_cluster() { set_up install_cluster_tools && "$repo/tools/in-test-network.sh" true; }

cluster_needs="PostgreSQL, haproxy, conda-forge's programs and network namespaces"

set_up_cluster() {
  can_test_cluster || die "these tests need $cluster_needs; see docs/development.md"
  set_up_product
}

# Its image is made from Debian's mirror, which the test network has no way to.
cache_interpreter() {
  local folder
  folder=$(mktemp -d)
  : >"$folder/config.toml"
  env -u SANDLOT_URL -u SANDLOT_API_KEY "${SANDLOT_BIN:-$sandlot}" run --data-dir "$folder/data" \
    --config "$folder/config.toml" --vmm "${SANDLOT_TEST_VMM:-qemu}" \
    --accel "${SANDLOT_TEST_ACCEL:-tcg}" --template code-interpreter-v1 -- true
  rm -rf "$folder"
}

test_cluster() {
  local pytest_launcher=("$repo/tools/in-test-network.sh" env SANDLOT_TEST_CLUSTER=1)
  set_up_cluster
  compile_sanitized sanitize store_test
  [[ $* == "${cluster_sample[*]}" ]] || ! set_up_node || set_up cache_interpreter
  run_pytest "tests/cluster tests/native tests/e2b" "$@"
}

test_pods() {
  local pytest_launcher=("$repo/tools/in-test-network.sh")
  ((EUID == 0)) || die "only root can run pods"
  set_up_cluster
  set_up install_packages buildah "${lab_packages[@]}"
  set_up "$repo/tools/image.sh"
  set_up "$repo/tools/lab/kubernetes-host.sh" --prepare
  run_pytest tests/pods -m long "$@"
}
