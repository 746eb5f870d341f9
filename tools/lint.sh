# Formatters and static analysers.

lint_venv=$build/lint-venv

set_up_linters() {
  install_packages "${lint_packages[@]}" "$@"
  locked "$lint_venv" sync_venv "$lint_venv" "$repo/tools/requirements.txt"
}

clang_format() { source_files '*.cc' '*.h' | xargs -0r clang-format-19 "$@"; }

# clang cannot read g++'s precompiled headers, so it gets a build folder of its own, without
# ccache. Parsing only the templates that are used saves a third of the time.
configure_for_tidy() {
  configure "$build/tidy" "CMAKE_CXX_COMPILER=$(command -v clang++-19)" SANDLOT_TESTS=ON \
    CMAKE_DISABLE_PRECOMPILE_HEADERS=OFF CMAKE_CXX_COMPILER_LAUNCHER=env \
    "CMAKE_CXX_FLAGS=-fdelayed-template-parsing -Wno-delayed-template-parsing-in-cxx20"
  ninja --quiet -C "$build/tidy" src/base/CMakeFiles/sandlot_async.dir/cmake_pch.hxx.pch
}

# What the compiler is given: mostly whole folders, which is several times quicker than each file.
translation_units() {
  jq --join-output '[.[].file | select(test("([.]cc|_cxx[.]cxx)$"))] | unique[] + "\u0000"' \
    "$build/tidy/compile_commands.json"
}

clang_tidy() {
  translation_units | xargs -0r -n 1 -P "$(nproc)" clang-tidy-19 -p "$build/tidy" --quiet \
    --warnings-as-errors='*' 2>&1 | sed -uE '/^[0-9]+ warnings? generated\.$/d'
}

# In a statement with a co_await, g++ 12 destroys some temporaries twice: braced aggregates (default
# arguments too), lambdas that capture by value, and the results of `?:`. Each must get a name first.
# Tests are left to AddressSanitizer.
coroutine_temporaries() {
  local found
  # One file to a run, or clang-query's progress lines would be mixed into its findings.
  found=$(translation_units | grep -zvE '_test[.](dir/|cc$)' | xargs -0r -n 1 -P "$(nproc)" \
    clang-query-19 -p "$build/tidy" --extra-arg=-w -f tools/coroutine-temporaries.query 2>&1) || return
  found=${found//0 matches./}
  [[ ! $found =~ [^[:space:]] ]] || { grep . <<<"$found" && false; }
}

shell_check() { source_files dev .ci/run '*.sh' | xargs -0r shellcheck; }

type_check() { source_files '*.py' ':!tests/' | xargs -0r "$lint_venv/bin/mypy"; }

# Runs every check, so that one pass shows all that is wrong.
lint() {
  set_up set_up_linters "${build_packages[@]}" "${test_packages[@]}"
  set_up locked "$build/tidy" configure_for_tidy
  cd "$repo" || exit
  local failed=()
  check clang-format clang_format --dry-run --Werror
  check "ruff format" "$lint_venv/bin/ruff" format --quiet --diff
  check "ruff check" "$lint_venv/bin/ruff" check --quiet
  check mypy type_check
  check "include order" tools/include_order.py
  check eslint eslint
  check "dashboard (tsc, eslint, prettier)" dashboard_script check
  check shellcheck shell_check
  check clang-tidy clang_tidy
  check "coroutine temporaries" coroutine_temporaries
  ((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
}

check() {
  say "$1"
  "${@:2}" || failed+=("$1")
}

format() {
  set_up set_up_linters
  cd "$repo" || exit
  clang_format -i
  "$lint_venv/bin/ruff" check --quiet --select I --fix
  "$lint_venv/bin/ruff" format --quiet
  dashboard_script format
}
