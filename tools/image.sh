#!/usr/bin/env bash
# Builds the container image of a finished binary, with buildah and no daemon. See docs/kubernetes.md.
set -euo pipefail
repo=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
source "$repo/tools/common.sh"

folder=$build/image
binary=${SANDLOT_BIN:-$sandlot}
cache=${SANDLOT_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/sandlot}
archive=$folder/sandlot.tar reference='' firecracker_dir=''

parse_arguments() {
  while (($# > 0)); do
    [[ $1 =~ ^--(output|push|firecracker)$ && ${2-} ]] ||
      usage_error "expected: ./dev image [--firecracker DIR] [--output FILE | --push NAME]"
    case $1 in
      --output) archive=$(realpath -m "$2") ;;
      --push) reference=$2 ;;
      --firecracker) firecracker_dir=$(realpath -m "$2") ;;
    esac
    shift 2
  done
  [[ -z $firecracker_dir || -x $firecracker_dir/firecracker && -x $firecracker_dir/jailer ]] ||
    usage_error "--firecracker needs a folder that holds the programs firecracker and jailer"
  [[ -x $binary ]] || die "$binary is not a program; './dev image' builds it first"
}

buildah() { command buildah --root "$folder/storage" "$@"; }

# Puts the layer named $1 on $image, unless stdin and all beneath are the same as last time. The
# command that follows fills $container.
layer() {
  local name=localhost/sandlot-$1 key
  key=$({ echo "$image" && cat; } | sha256sum)
  if ! buildah inspect --type image "$name:${key::32}" &>/dev/null; then
    say "making the image's layer '$1'"
    container=$(buildah from --pull-never "$image")
    "${@:2}" </dev/null
    buildah commit --quiet --rm "$container" "$name:${key::32}" >/dev/null
  fi
  image=$name:${key::32}
  layers+=("$image")
}

add_system() {
  rm -rf "$folder/root"
  mkdir "$folder/root"
  "$repo/deploy/image/root.sh" "$folder/root"
  buildah add --quiet "$container" "$folder/root/root.tar" /
  rm -rf "$folder/root"
}

# Prints the name under which the server caches what the recipe templates/$1 makes.
cache_entry() {
  local digest
  digest=$(cat "$repo/templates/debian.sh" "$repo/templates/$1/build.sh" | sha256sum)
  [[ -d $cache/$1-${digest::32} ]] || die "$binary was built from other recipes than templates/$1"
  echo "$1-${digest::32}"
}

add_guests() {
  local entry
  for entry; do buildah copy --quiet "$container" "$cache/$entry" "/var/cache/sandlot/$entry"; done
}

add_programs() { buildah copy --quiet --chmod 755 "$container" "$@" /usr/local/bin/; }

add_binary() {
  buildah copy --quiet --chmod 755 "$container" "$binary" /usr/local/bin/sandlot
  buildah run --isolation chroot "$container" -- /usr/local/bin/sandlot --version >/dev/null ||
    die "the binary does not run in the image: build it on Debian 12, and see deploy/image/root.sh"
  buildah config --user 10001:10001 --entrypoint '["/usr/local/bin/sandlot"]' --cmd serve \
    --env PATH=/usr/local/bin:/usr/sbin:/usr/bin --env SANDLOT_DATA_DIR=/var/lib/sandlot \
    --env SANDLOT_CACHE_DIR=/var/cache/sandlot --label org.opencontainers.image.title=sandlot \
    "$container"
}

remove_earlier_layers() {
  buildah images --format '{{.Name}}:{{.Tag}}' | { grep -vxFf <(printf '%s\n' "${layers[@]}") || true; } |
    while read -r name; do buildah rmi "$name" >/dev/null; done
}

push() { buildah push --quiet --compression-format zstd "$image" "$1"; }

make_image() {
  local image=scratch layers=() container kernel base
  buildah rm --all >/dev/null
  kernel=$(cache_entry kernel)
  base=$(cache_entry base)
  layer system add_system < <(cat "$repo"/{deploy/image/root.sh,templates/debian.sh,templates/base/build.sh})
  layer guests add_guests "$kernel" "$base" < <(cat "$cache"/{"$kernel","$base"}/bundle.json)
  if [[ $firecracker_dir ]]; then
    local programs=("$firecracker_dir"/{firecracker,jailer})
    layer firecracker add_programs "${programs[@]}" < <(cat "${programs[@]}")
  fi
  layer binary add_binary < <(cat "$binary" "$repo/tools/image.sh")
  remove_earlier_layers

  if [[ $reference ]]; then
    push "docker://$reference"
    echo "$reference"
  else
    push "oci-archive:$archive.part:localhost/sandlot:dev"
    mv "$archive.part" "$archive"
    echo "$archive"
  fi
}

parse_arguments "$@"
set_up "$binary" prepare
locked "$folder" make_image
