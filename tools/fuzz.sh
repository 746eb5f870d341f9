# The fuzzers of fuzz/.

fuzz_packages=(clang-19 libclang-rt-19-dev llvm-19)
fuzz_build=$build/fuzz

# Runs target $1 for $2 seconds, on a corpus that grows from run to run.
run_fuzzer() {
  local corpus=$fuzz_build/corpus/$1 log=$fuzz_build/$1.log
  mkdir -p "$corpus"
  if PATH=/usr/lib/llvm-19/bin:$PATH UBSAN_OPTIONS=print_stacktrace=1 "$fuzz_build/bin/fuzz_$1" \
    -max_total_time="$2" -timeout=60 -print_funcs=0 \
    -artifact_prefix="$fuzz_build/$1-" "$corpus" 2>"$log"; then
    sed -nE "s/^Done ([0-9]+) runs in ([0-9]+) .*/$1: clean, \1 inputs in \2 s/p" "$log"
  else
    grep -v '^#[0-9]' "$log" | tail -n 60
    echo "$1: FAILED; to see it again, run $fuzz_build/bin/fuzz_$1 on the file named above"
    return 1
  fi
}

fuzz() {
  local seconds=60 known targets=() target
  read -ra known < <(sed -nE 's/^set\(targets (.*)\)$/\1/p' "$repo/fuzz/CMakeLists.txt")
  while (($# > 0)); do
    if [[ $1 == --seconds ]]; then
      [[ ${2-} =~ ^[1-9][0-9]{0,6}$ ]] || usage_error "--seconds takes a whole number above 0"
      seconds=$2
      shift
    else
      [[ $1 != *' '* && " ${known[*]} " == *" $1 "* ]] ||
        usage_error "unknown fuzzer '$1': choose among ${known[*]}"
      targets+=("$1")
    fi
    shift
  done
  ((${#targets[@]} > 0)) || targets=("${known[@]}")

  set_up install_packages "${build_packages[@]}" "${fuzz_packages[@]}"
  CXX=clang++-19 set_up locked "$fuzz_build" compile "$fuzz_build" "${targets[*]/#/fuzz_}" \
    SANDLOT_FUZZ=ON SANDLOT_TESTS=OFF
  export fuzz_build
  export -f run_fuzzer
  for target in "${targets[@]}"; do echo "$target $seconds"; done |
    xargs -L 1 -P "$(nproc)" bash -c 'run_fuzzer "$@"' fuzz || die "a fuzzer has found a fault"
}
