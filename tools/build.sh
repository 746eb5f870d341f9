# Configuring and compiling.

# Configures folder $1 with the NAME=VALUE settings that follow, unless it already has them.
configure() {
  local folder=$1 setting stale='' options=()
  shift
  [[ -f $folder/build.ninja ]] || stale=yes
  for setting; do
    options+=("-D$setting")
    [[ $(cached_setting "$folder" "${setting%%=*}") != "${setting#*=}" ]] || continue
    stale=yes
    # CMake forgets the other settings when the compiler changes under it.
    [[ $setting != CMAKE_CXX_COMPILER=* ]] || options+=(--fresh)
  done
  [[ $stale ]] || return 0
  say "configuring ${folder#"$repo"/}"
  cmake -S "$repo" -B "$folder" -G Ninja --log-level=WARNING "${options[@]}"
}

cached_setting() { sed -n "s/^$2:[A-Z]*=//p" "$1/CMakeCache.txt" 2>/dev/null; }

# Builds the space-separated targets $2 in folder $1. Settings for `configure` may follow.
compile() {
  local folder=$1 targets compiler settings=("${@:3}")
  read -ra targets <<<"$2"
  if [[ ${CXX-} || ! -f $folder/build.ninja ]]; then
    compiler=$(command -v "${CXX:-g++}") || die "CXX names '${CXX-}', which is not a program"
    settings+=("CMAKE_CXX_COMPILER=$compiler")
  fi
  configure "$folder" "${settings[@]}"
  ninja -C "$folder" -j "$(nproc)" "${targets[@]}" |
    sed -uE '/^ninja: (Entering directory|no work to do)|Re-checking globbed directories/d'
}

build_program() {
  install_packages "${build_packages[@]}"
  install_npm
  locked "$build" compile "$build" sandlot
}

build_product() {
  build_program
  "$sandlot" prepare
}

make_packages() {
  set_up install_packages "${packaging_packages[@]}"
  set_up build_program
  [[ -f $build/web/built ]] || die "a package must have the dashboard; see the warning above"
  rm -f "$repo"/dist/sandlot[-_]*.{deb,tar.gz}
  set_up locked "$build" env -C "$build" cpack
  ls "$repo"/dist/sandlot[-_]*.{deb,tar.gz}
}
