#!/usr/bin/env bash
# Usage: local.sh STATE BINARY PART [ACCEL]
# One part of the fleet that `tilt up -- --local` runs. All of it listens on the loopback alone.
set -euo pipefail
state=$1 binary=$2
PATH=$(realpath "$(dirname "$0")/../..")/build/cluster-tools/bin:$PATH
for folder in /usr/lib/postgresql/*/bin; do PATH=$folder:$PATH; done
postgres_port=8432 s3_port=8333

random() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }

write_secrets() {
  local key
  key=$(random)
  random >postgres-password
  printf '[default]\naws_access_key_id = sandlot\naws_secret_access_key = %s\n' "$key" >s3-credentials
  printf 'user = "sandlot:%s"\n' "$key" >s3-curl
  printf '{"identities": [{"name": "sandlot", "actions": ["Admin"],
    "credentials": [{"accessKey": "sandlot", "secretKey": "%s"}]}]}\n' "$key" >s3-identities
  random >cluster-secret
}

write_settings() {
  local program
  for program in initdb weed curl; do
    command -v "$program" >/dev/null || { echo "$program is missing; see docs/kubernetes.md" >&2 && exit 1; }
  done
  umask 077
  [[ -s cluster-secret ]] || write_secrets
  [[ ! -e config.toml ]] || return 0
  cat >config.toml <<TOML
[cluster]
secret_file = "cluster-secret"

[postgres]
url = "postgresql://sandlot@127.0.0.1:$postgres_port/postgres"
password_file = "postgres-password"

[s3]
endpoint = "http://127.0.0.1:$s3_port"
bucket = "sandlot"
credentials_file = "s3-credentials"
TOML
}

stop_node() {
  flock --nonblock node.lock true || { mv node.pid node.stopping && kill "$(<node.stopping)"; } || true
  flock --wait 25 node.lock true || true
}

# Tilt stops the parts in any order, but the node needs PostgreSQL and S3 to save its sandboxes. So
# this runs a server, and when told to end stops the node before it sends the server the signal $1.
outlast_node() {
  setsid "${@:2}" &
  local server=$! status=0
  trap 'stop_node; kill "-$1" "$server"; wait "$server"; exit' TERM INT HUP
  wait "$server" || status=$?
  return "$status"
}

run_postgres() {
  local as_owner=(setpriv --pdeathsig QUIT)
  mkdir -p postgres
  if ((EUID == 0)); then # PostgreSQL refuses to run as root.
    as_owner+=(--reuid postgres --regid postgres --clear-groups)
    chown postgres postgres
  fi
  if [[ ! -e postgres/data ]]; then
    rm -rf postgres/draft
    cp postgres-password postgres/password
    chown --reference postgres postgres/password
    "${as_owner[@]}" initdb --pgdata "$state/postgres/draft" --username sandlot --auth scram-sha-256 \
      --pwfile postgres/password --encoding UTF8 --locale C.UTF-8 --no-sync --no-instructions
    mv postgres/draft postgres/data
  fi
  outlast_node INT "${as_owner[@]}" postgres -D "$state/postgres/data" -h 127.0.0.1 -p "$postgres_port" -k ''
}

run_s3() {
  mkdir -p s3
  export WEED_MASTER_VOLUME_GROWTH_COPY_1=1
  outlast_node KILL setpriv --pdeathsig KILL weed server -dir=s3 -ip=127.0.0.1 \
    -master.port=8330 -master.peers=none -master.telemetry=false -master.volumeSizeLimitMB=4096 \
    -volume.port=8331 -volume.max=100 -volume.minFreeSpace=100MiB -filer.port=8332 \
    -s3 "-s3.port=$s3_port" -s3.ip.bind=127.0.0.1 -s3.config=s3-identities -s3.port.iceberg=0 -s3.iam=false
}

put() {
  curl --silent --fail --noproxy '*' --config s3-curl --aws-sigv4 aws:amz:us-east-1:s3 --request PUT \
    --header "x-amz-content-sha256: $(printf %s "$2" | sha256sum | cut -c -64)" \
    --header 'Content-Type: text/plain' --data-binary "$2" "http://127.0.0.1:$s3_port/$1"
}

# Its port opens before it can store anything.
probe_s3() { put sandlot/ready yes || { put sandlot '' && put sandlot/ready yes; }; }

run_node() {
  exec {lock}>node.lock
  flock --wait 30 "$lock"
  echo $$ >node.pid
  exec "$binary" serve --role node --config config.toml --data-dir node --accel "$1" \
    --node-name local --cluster-listen 127.0.0.1:8070 --metrics-listen 127.0.0.1:8071
}

mkdir -p "$state"
cd "$state"
case $3 in
  settings) write_settings ;;
  postgres) run_postgres ;;
  probe-postgres) pg_isready --quiet --host 127.0.0.1 --port "$postgres_port" --username sandlot --dbname postgres ;;
  s3) run_s3 ;;
  probe-s3) probe_s3 ;;
  gateway) exec "$binary" serve --role gateway --config config.toml --data-dir gateway ;;
  node) run_node "$4" ;;
  smoke)
    eval "$("$binary" env --data-dir gateway)"
    # shellcheck disable=SC2016 # The sandbox expands it.
    "$binary" run -- sh -c 'echo "a sandbox answers, on Linux $(uname -r)"'
    ;;
  *) echo "local.sh: there is no part '$3'" >&2 && exit 2 ;;
esac
