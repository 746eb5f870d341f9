#!/busybox sh
# shellcheck shell=dash
# The lab's first process: mounts the disks that host.sh attaches, then hands over to guest.sh.
set -e
/busybox mkdir -p /bin /proc /sys /lower /upper /new
/busybox --install -s /bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
for module in /modules/*; do insmod "$module"; done

# Prints the device whose serial number is $1.
disk() {
  for block in /sys/block/vd*; do
    read -r serial <"$block/serial" || true
    [ "$serial" != "$1" ] || echo "/dev/${block##*/}"
  done
}

# Mounts the read-only disk $1 at $2, with changes kept in memory.
mount_writable() {
  mkdir -p "/lower/$1" "/upper/$1/files" "/upper/$1/work" "$2"
  mount -t erofs -o ro "$(disk "$1")" "/lower/$1"
  mount -t overlay -o "lowerdir=/lower/$1,upperdir=/upper/$1/files,workdir=/upper/$1/work" "$1" "$2"
}

mount -t tmpfs upper /upper
mount_writable root /new
mount_writable job /new/lab
mount -t ext4 -o noatime,noinit_itable "$(disk scratch)" /new/tmp
for folder in dev proc sys; do mount --move "/$folder" "/new/$folder"; done
exec switch_root /new /bin/bash /lab/checkout/tools/lab/guest.sh
