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

# Builds the targets $2 under the sanitizers of suite $1, in that suite's folder.
compile_sanitized() {
  local -A sanitizers=([sanitize]="address,undefined" [thread]=thread)
  set_up locked "$build/$1" compile "$build/$1" "$2" SANDLOT_TESTS=ON \
    "SANDLOT_SANITIZE=${sanitizers[$1]}"
}

test_unit() {
  compile_sanitized sanitize unit_tests
  run_ctest "$build/sanitize" "$@"
}

set_up_product() {
  if [[ ${SANDLOT_BIN-} ]]; then set_up "$SANDLOT_BIN" prepare; else set_up build_product; fi
}

test_with_vms() {
  set_up_product
  [[ $1 != tests ]] || set_up_node || true
  run_pytest "$@"
}

# The end-to-end tests, on a server that is built under the sanitizers of suite $1.
test_sanitized() {
  local -x SANDLOT_BIN=$build/$1/bin/sandlot SANDLOT_TEST_SLOWNESS=${SANDLOT_TEST_SLOWNESS:-2}
  compile_sanitized "$1" sandlot
  test_with_vms tests "${@:2}"
}

test_beside_e2e() {
  nice "$repo/dev" test unit
  SANDLOT_CACHE_DIR=$build/cluster-cache "$repo/dev" test cluster "${cluster_sample[@]}"
}

# The suite e2e keeps only one core busy, and is the longest, so the others run beside it.
test_usual() {
  if ! can_test_cluster; then
    [[ ${CI-} != true ]] || die "the suite cluster needs $cluster_needs"
    say "SKIPPED cluster: it needs $cluster_needs"
    test_unit
    test_with_vms tests
    return
  fi
  set_up_product
  set_up make_test_venv
  copy_cache "$build/cluster-cache"
  say "the suites unit and cluster run alongside, and their output follows"
  in_background "$build/unit-and-cluster.log" test_beside_e2e
  test_with_vms tests
  join_background
}

run_tests() {
  local suite=${1-}
  [[ $suite =~ ^(|unit|e2e|conformance|cluster|pods|long|sanitize|thread)$ ]] ||
    usage_error "unknown suite '$suite': choose unit, e2e, conformance, cluster, pods, long, sanitize or thread"
  set_up install_packages "${build_packages[@]}" "${test_packages[@]}"
  # The properties get the same cases in every run, unless RC_PARAMS names another seed.
  export RC_PARAMS=${RC_PARAMS-seed=1} UBSAN_OPTIONS=${UBSAN_OPTIONS-print_stacktrace=1} \
    TSAN_OPTIONS=${TSAN_OPTIONS-halt_on_error=1}
  case $suite in
    unit) test_unit "${@:2}" ;;
    e2e) test_with_vms tests "${@:2}" ;;
    conformance) test_with_vms tests/conformance "${@:2}" ;;
    cluster) test_cluster "${@:2}" ;;
    pods) test_pods "${@:2}" ;;
    long) test_with_vms tests -m long "${@:2}" ;;
    sanitize)
      test_unit
      test_sanitized "$@"
      ;;
    thread) test_sanitized "$@" ;;
    *) test_usual ;;
  esac
}
