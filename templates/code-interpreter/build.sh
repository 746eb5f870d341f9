#!/usr/bin/env bash
# Usage: build.sh OUT
# Builds OUT/layer.img, which `code-interpreter-v1` lays over `base`. Needs no root. It takes the
# folder sandlot_interpreter from OUT/source.tar, which it removes, or else from beside this file.
# The packages are only unpacked, so what their scripts would do is done here.

# shellcheck source=SCRIPTDIR/../debian.sh
declare -F apt_sources >/dev/null || source "$(dirname "${BASH_SOURCE[0]}")/../debian.sh"

label=code-interpreter
packages=(python3-ipykernel python3-jupyter-client python3-tornado python3-numpy python3-pandas
  python3-matplotlib python3-pil python3-scipy python3-jinja2 libopenblas0-pthread node-typescript)
# Dependencies in name only: debuggers, compilers and window toolkits.
unwanted=(python3-debugpy python3-pythran python3-sympy python3-pil.imagetk python3-ufolib2
  unicode-data libjs-jquery-ui)
python=python3.11
libraries=usr/lib/x86_64-linux-gnu
site=usr/lib/python3/dist-packages

# Prints the packages that installing the arguments takes.
closure() { apt-get --simulate install "$@" | awk '$1 == "Inst" { print $2 }' | sort; }

# Unpacks the packages that follow $1 into that folder.
unpack() {
  mkdir "$1" "$1.debs"
  env -C "$1.debs" apt-get -qq download "${@:2}"
  find "$1.debs" -name '*.deb' -print0 | xargs -0 -P "$(nproc)" -I {} dpkg-deb --extract {} "$1"
}

unpack_what_base_lacks() {
  local provided in_base lacking
  printf -v provided '%s (= 99:0), ' "${unwanted[@]}"
  printf '%s\n' 'Package: unwanted' 'Status: install ok installed' 'Version: 1' 'Architecture: all' \
    "Provides: ${provided%, }" >apt/status
  in_base=('?essential' apt "${base_packages[@]}")
  closure "${in_base[@]}" >base.list
  closure "${in_base[@]}" "${packages[@]}" >all.list
  mapfile -t lacking < <(comm -13 base.list all.list)
  say "downloading ${#lacking[@]} packages"
  unpack tree "${lacking[@]}"
}

configure() {
  local name
  # In base these are links into /usr, which a folder would cover.
  for name in bin sbin lib lib64; do
    [[ ! -d tree/$name ]] || { cp -al "tree/$name" tree/usr/ && rm -r "tree/$name"; }
  done
  for name in libblas.so.3 liblapack.so.3 libopenblas.so.0; do
    ln -s "openblas-pthread/$name" "tree/$libraries/$name"
  done
  find tree/usr/share/doc -mindepth 2 ! -name copyright -delete
  rm -rf tree/usr/share/{info,lintian,locale,man} tree/usr/local
  find "tree/$site"/{pandas,scipy} -name tests -prune -exec rm -r {} +
  # Debian's pandas and matplotlib cannot load beside numpy 2, which pip would otherwise bring in.
  mkdir -p tree/etc/xdg/pip
  echo 'numpy<2' >tree/etc/xdg/pip/constraints.txt
  printf '%s\n' '[install]' 'constraint = /etc/xdg/pip/constraints.txt' >tree/etc/xdg/pip/pip.conf
}

# With the guest's version of Python, whatever the host has.
compile() {
  unpack tools "$python-minimal" "lib$python-minimal" "lib$python-stdlib" libexpat1
  say "compiling Python's files"
  LD_LIBRARY_PATH=$work/tools/${libraries#usr/} "tools/usr/bin/$python" -I -S -W ignore -m compileall \
    -q -j 0 -s tree -p / "tree/$site"
}

main() {
  [[ $# == 1 && -d $1 ]] || die "usage: build.sh OUT, where OUT is an empty folder"
  export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
  need apt-get:apt dpkg-deb:dpkg mkfs.erofs:erofs-utils
  [[ -f $1/source.tar ]] || tar -cf "$1/source.tar" -C "$(dirname "$0")" sandlot_interpreter
  enter_work_folder "$1"

  use_private_apt
  unpack_what_base_lacks
  tar -xf ../source.tar -C "tree/$site" --no-same-owner --touch
  rm ../source.tar
  configure
  compile
  say "writing the image"
  # As base's: uncompressed, and with the times that Python checks its .pyc files against.
  mkfs.erofs --quiet --all-root -E force-inode-extended layer.img tree
  mv layer.img ..
}

main "$@" >&2
