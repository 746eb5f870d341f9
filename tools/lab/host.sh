# The lab: a KVM host that QEMU emulates, with the checkout inside. It never opens /dev/kvm.

lab=$build/lab
lab_tools=$repo/tools/lab

parse_lab_arguments() {
  firecracker_dir=''
  lab_command=(pytest tests/conformance)
  if [[ ${1-} == --firecracker ]]; then
    [[ -x ${2-}/firecracker && -x ${2-}/jailer ]] ||
      usage_error "--firecracker needs a folder that holds the programs firecracker and jailer"
    firecracker_dir=$(realpath "$2")
    shift 2
  fi
  (($# > 0)) || return 0
  [[ $1 == -- && $# -gt 1 ]] || usage_error "expected: ./dev lab [--firecracker DIR] [-- CMD...]"
  lab_command=("${@:2}")
}

# Makes $lab/$1 by running a command on an empty folder, unless stdin is the same as last time.
refresh() {
  local part=$lab/$1 key
  key=$(sha256sum)
  [[ $key != "$(cat "$part/key" 2>/dev/null)" ]] || return 0
  rm -rf "$part"
  mkdir "$part"
  "${@:2}" "$part"
  echo "$key" >"$part/key"
}

make_scratch_disk() {
  say "copying the cache to the lab's disk"
  mke2fs -q -t ext4 -O ^has_journal,sparse_super2 -T largefile -N 262144 -m 0 \
    -E root_owner=0:0,num_backup_sb=0 -d "$1" "$2/disk.img" 64G >/dev/null
}

# Links the parts into $run, so that a later refresh cannot take them from under this run.
gather_system() {
  local builder=$lab_tools/build-image.sh
  refresh kernel "$builder" kernel < <(cat "$builder" "$repo/templates/debian.sh" "$repo/templates/kernel/build.sh")
  refresh root "$builder" root < <(cat "$builder" "$repo/templates/debian.sh" "$repo/templates/base/build.sh")
  ln "$lab"/{kernel/vmlinux,kernel/modules.cpio,root/root.img} "$run"
  gather_scratch
}

gather_scratch() {
  local cache=${SANDLOT_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/sandlot}
  refresh scratch make_scratch_disk "$cache" < <(find "$cache/" -type f -size +0 -printf '%P %s %T@\n' | sort)
  ln "$lab/scratch/disk.img" "$run"
}

make_initramfs() {
  mkdir "$run/initramfs"
  install /bin/busybox "$run/initramfs/busybox"
  install "$lab_tools/init.sh" "$run/initramfs/init"
  {
    cat "$run/modules.cpio"
    printf '%s\n' busybox init | cpio --quiet -D "$run/initramfs" --create --format=newc --owner=0:0
  } >"$run/initramfs.cpio"
}

# Prints the shared libraries that the built programs need.
built_libraries() {
  ldd "$build"/bin/* 2>/dev/null | awk '$2 == "=>" && $3 ~ /^\// && !seen[$3]++ { print $3 }' || true
}

add_programs() {
  cp --archive --link "$build/bin" "$test_venv" "$1/checkout/build"
  built_libraries | xargs -r cp --dereference --target-directory "$1/lib"
  [[ -z $firecracker_dir ]] || find -L "$firecracker_dir" -maxdepth 1 -type f -executable -exec cp -t "$1/bin" {} +
}

# The job's disk holds all that changes from run to run.
make_job_disk() {
  local job=$run/job
  mkdir -p "$job"/{bin,lib,checkout/build}
  source_files | (cd "$repo" && xargs -0 cp --archive --parents --target-directory "$job/checkout")
  add_programs "$job"
  declare -p repo lab_command terminal terminal_size >"$job/job.sh"
  mkfs.erofs --quiet --all-root -x -1 -E force-inode-extended "$run/job.img" "$job"
  rm -rf "$job"
}

add_disk() {
  qemu+=(-drive "if=none,id=$1,format=raw,file=$2,$3" -device "virtio-blk-device,drive=$1,serial=$1")
}

add_port() { qemu+=(-chardev "file,id=$1,path=$1" -device "virtserialport,chardev=$1,name=$1"); }

# kubernetes-host.sh replaces this, `add_programs` and `gather_scratch`.
add_devices() { :; }

# Sets the array `qemu`. Its paths are relative to $run.
describe_machine() {
  local khz cpu=EPYC,+svm,+npt
  # The kernel cannot calibrate an emulated TSC, which runs at the host's rate.
  khz=$(awk '/^cpu MHz/ { printf "%d", $4 * 1000; exit }' /proc/cpuinfo)
  local kernel_arguments=(console=ttyS0 loglevel=5 panic=-1 reboot=t mitigations=off
    cryptomgr.notests "tsc_early_khz=$khz" tsc=reliable no_timer_check)
  # QEMU 7.2 cannot emulate these features, and warns of each.
  cpu+=$(printf ',-%s' rdseed sha-ni fxsr-opt misalignsse 3dnowprefetch osvw topoext perfctr-core \
    clzero xsaveerptr ibpb nrip-save xsavec xsaves)
  # One CPU: with two, QEMU 7.2 can keep a stale translation of kernel text that is being patched,
  # as it is whenever a KVM guest starts or ends, and the lab then loops on a breakpoint for ever.
  qemu=(qemu-system-x86_64 -nodefaults -no-user-config -display none -no-reboot
    -machine "microvm,pic=on,pit=on,rtc=on" -accel "tcg,tb-size=512"
    -cpu "$cpu" -smp 1 -m 6G -kernel vmlinux -initrd initramfs.cpio
    -append "${kernel_arguments[*]}"
    -serial "file:../${console##*/}" -device virtio-rng-device -device virtio-serial-device)
  add_disk root root.img readonly=on
  add_disk job job.img readonly=on
  add_disk scratch disk.img snapshot=on,cache=unsafe,discard=unmap
  add_port status
  add_devices
  if [[ $terminal ]]; then
    qemu+=(-chardev "stdio,id=terminal,signal=off" -device "virtconsole,chardev=terminal,name=terminal")
  else
    add_port stdout
    add_port stderr
  fi
}

# Starts a background process that cannot outlive this script.
start() {
  setpriv --pdeathsig KILL "$@" <&0 &
  children+=($!)
}

stop_lab() {
  kill "${children[@]}" 2>/dev/null || true
  wait
  rm -rf "$run"
}

run_lab() {
  terminal='' terminal_size='' children=()
  if [[ -t 0 && -t 1 ]]; then terminal=${TERM:-xterm} terminal_size=$(stty size); fi
  mkdir -p "$lab"
  find "$lab" -maxdepth 1 \( -name 'console-*' -o -name 'run-*' \) -mtime +1 -exec rm -rf {} +
  run=$(mktemp -d "$lab/run-XXXXXX")
  console=$lab/console-${run##*-}.log
  trap stop_lab EXIT
  umask 022
  set_up locked "$lab" gather_system
  set_up make_initramfs
  set_up make_job_disk
  describe_machine
  ln -sf "${console##*/}" "$lab/console.log"

  cd "$run" || exit
  [[ $terminal ]] || exec </dev/null
  touch stdout stderr
  TMPDIR=$run start "${qemu[@]}"
  # Files, not pipes: what a slow reader had not yet taken from QEMU would be lost at power-off.
  local follow=(tail --bytes +1 --follow --sleep-interval 0.1 --pid "${children[0]}")
  start "${follow[@]}" stdout
  start "${follow[@]}" stderr >&2
  wait "${children[0]}" || die "QEMU failed"
  wait
  children=()
  [[ -s status ]] || die "the lab stopped before the command ended; see $console"
  exit "$(<status)"
}
