#!/usr/bin/env bash
# Usage: tools/in-test-network.sh CMD...
# Runs CMD in a new network namespace with no route out. It has a loopback, and a bridge to which
# tests/support/network.py joins further namespaces. A user other than root needs user namespaces.
set -euo pipefail
(($# > 0)) || { echo 'usage: tools/in-test-network.sh CMD...' >&2 && exit 2; }
PATH=$PATH:/usr/sbin:/sbin

if [[ $1 != --inside ]]; then
  as_user=()
  ((EUID == 0)) || as_user=(--user --map-current-user --keep-caps)
  exec unshare "${as_user[@]}" --net "$0" --inside "$@"
fi

export SANDLOT_TEST_NETWORK=10.88.0.1
ip -batch - <<COMMANDS
link set lo up
link add name switch address 02:00:0a:58:00:01 type bridge
address add $SANDLOT_TEST_NETWORK/16 dev switch
link set switch up
COMMANDS
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
exec "${@:2}"
