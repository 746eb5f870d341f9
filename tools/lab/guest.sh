# Process 1 of the lab: sets the host up, runs the job that host.sh left in /lab, and powers off.
set -euo pipefail
shopt -s nullglob dotglob
# shellcheck source=/dev/null # sets repo, lab_command, terminal and terminal_size
source /lab/job.sh

export PATH=/lab/bin:$repo/build/venv/bin:/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8
export SANDLOT_CACHE_DIR=/tmp/sandlot-cache
export SANDLOT_TEST_ACCEL=kvm SANDLOT_TEST_SLOWNESS=10
[[ ! -x /lab/bin/firecracker ]] || export SANDLOT_TEST_VMM=firecracker

set_up_host() {
  mkdir -p /dev/pts /dev/shm
  mount -t devpts -o gid=5,mode=620,ptmxmode=666 devpts /dev/pts
  mount -t tmpfs shm /dev/shm
  mount -t tmpfs -o mode=755 run /run
  mount -t cgroup2 -o nsdelegate,favordynmods cgroup2 /sys/fs/cgroup
  mount -t securityfs securityfs /sys/kernel/security
  ln -s /proc/self/fd /dev/fd
  ln -s fd/0 /dev/stdin
  ln -s fd/1 /dev/stdout
  ln -s fd/2 /dev/stderr
  echo '+cpu +cpuset +io +memory +pids' >/sys/fs/cgroup/cgroup.subtree_control
  echo 1 >/proc/sys/kernel/yama/ptrace_scope
  echo lab >/proc/sys/kernel/hostname
  echo '127.0.1.1 lab' >>/etc/hosts
  ip link set lo up
  chgrp kvm /dev/kvm
  chmod 660 /dev/kvm
  ulimit -Hn 524288
}

set_up_files() {
  # The scratch disk arrives holding the cache at its top. On one filesystem with the tests' data
  # folders, its images can be linked instead of copied.
  rmdir /tmp/lost+found
  local cached=(/tmp/*) libraries=(/lab/lib/*)
  mkdir "$SANDLOT_CACHE_DIR"
  ((${#cached[@]} == 0)) || mv "${cached[@]}" "$SANDLOT_CACHE_DIR"
  chown -R user: "$SANDLOT_CACHE_DIR"
  chmod 1777 /tmp
  ((${#libraries[@]} == 0)) || cp --symbolic-link --no-clobber "${libraries[@]}" /usr/lib/x86_64-linux-gnu
  # The virtual environment works only at the path where it was made.
  chmod 755 /root /home/user
  mkdir -p "$repo"
  mount --bind /lab/checkout "$repo"
}

# Prints the device of the serial port named $1, which the kernel announces some time after boot.
port() {
  local name
  until name=$(grep -lx "$1" /dev/null /sys/class/virtio-ports/*/name); do sleep 0.1; done
  name=${name%/name}
  echo "/dev/${name##*/}"
}

run_on_terminal() {
  port terminal >/dev/null
  stty -F /dev/hvc0 rows "${terminal_size% *}" cols "${terminal_size#* }"
  TERM=$terminal setsid --ctty --wait env -- "${lab_command[@]}" <>/dev/hvc0 >&0 2>&0
}

# A port can be opened only once, so the command gets pipes, which /dev/stdout can open again.
run_on_pipes() {
  local stream process status=0 relays=()
  for stream in stdout stderr; do
    mkfifo -m 666 "/run/$stream"
    cat "/run/$stream" >"$(port "$stream")" &
    relays+=($!)
  done
  setsid --wait env -- "${lab_command[@]}" </dev/null >/run/stdout 2>/run/stderr || status=$?
  # What the command left running would hold the pipes open.
  for process in /proc/[0-9]*; do
    [[ " 1 ${relays[*]} " == *" ${process##*/} "* ]] || kill -KILL "${process##*/}" 2>/dev/null
  done
  wait "${relays[@]}"
  return "$status"
}

set_up_host
set_up_files
cd "$repo"
status=0
if [[ $terminal ]]; then run_on_terminal || status=$?; else run_on_pipes || status=$?; fi
echo "$status" >"$(port status)"
exec busybox reboot -nf
