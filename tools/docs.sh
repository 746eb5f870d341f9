# The generated references, and the manual's site.

docs_venv=$build/docs-venv

make_docs() {
  [[ $# == 0 || $* == --check ]] || usage_error "expected: ./dev docs [--check]"
  set_up install_packages python3-venv
  [[ ${SANDLOT_BIN-} ]] || set_up build_program
  set_up locked "$docs_venv" sync_venv "$docs_venv" "$repo/tools/docs/requirements.txt"
  "$docs_venv/bin/python" "$repo/tools/docs/references.py" "${SANDLOT_BIN:-$sandlot}" "$@"
  NO_MKDOCS_2_WARNING=1 "$docs_venv/bin/mkdocs" build --strict --config-file "$repo/mkdocs.yml"
}
