# The test suites.

test_venv=$build/venv
pytest_launcher=()

make_test_venv() { locked "$test_venv" sync_venv "$test_venv" "$repo/tests/requirements.txt"; }

run_ctest() { ctest --test-dir "$1" --output-on-failure --no-tests=error -j "$(nproc)" "${@:2}"; }

# Runs pytest on the folders $1, or on the paths among the arguments that follow.
run_pytest() {
  set_up make_test_venv
  (cd "$repo" && "${pytest_launcher[@]}" "$test_venv/bin/python" -m pytest -o "testpaths=$1" "${@:2}")
}

test_unit() {
  set_up locked "$build" compile "$build" unit_tests SANDLOT_TESTS=ON
  run_ctest "$build" "$@"
}

set_up_product() {
  if [[ ${SANDLOT_BIN-} ]]; then set_up "$SANDLOT_BIN" prepare; else set_up build_product; fi
}

test_with_vms() {
  set_up_product
  [[ $1 != tests ]] || set_up_node || true
  run_pytest "$@"
}

test_sanitize() {
  local folder=$build/sanitize
  local -x SANDLOT_BIN=$folder/bin/sandlot UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
  set_up locked "$folder" compile "$folder" "sandlot unit_tests" \
    SANDLOT_TESTS=ON SANDLOT_SANITIZE=address,undefined
  run_ctest "$folder"
  test_with_vms tests "$@"
}

# The two end-to-end suites each keep about one core busy, so they run side by side.
test_usual() {
  test_unit
  if ! can_test_cluster; then
    [[ ${CI-} != true ]] || die "the suite cluster needs $cluster_needs"
    say "SKIPPED cluster: it needs $cluster_needs"
    test_with_vms tests
    return
  fi
  set_up_product
  set_up make_test_venv
  copy_cache "$build/cluster-cache"
  say "the suite cluster runs alongside, and its output follows"
  in_background "$build/cluster.log" env SANDLOT_CACHE_DIR="$build/cluster-cache" \
    "$repo/dev" test cluster "${cluster_sample[@]}"
  test_with_vms tests
  join_background
}

run_tests() {
  local suite=${1-}
  [[ $suite =~ ^(|unit|e2e|conformance|cluster|pods|long|sanitize)$ ]] ||
    usage_error "unknown suite '$suite': choose unit, e2e, conformance, cluster, pods, long or sanitize"
  set_up install_packages "${build_packages[@]}" "${test_packages[@]}"
  case $suite in
    unit) test_unit "${@:2}" ;;
    e2e) test_with_vms tests "${@:2}" ;;
    conformance) test_with_vms tests/conformance "${@:2}" ;;
    cluster) test_cluster "${@:2}" ;;
    pods) test_pods "${@:2}" ;;
    long) test_with_vms tests -m long "${@:2}" ;;
    sanitize) test_sanitize "${@:2}" ;;
    *) test_usual ;;
  esac
}
