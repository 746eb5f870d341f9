#!/usr/bin/env bash
# Usage: web/build.sh FOLDER
# Bundles the dashboard as FOLDER/app.js and app.css, and makes FOLDER/built. If npm's packages
# cannot be had, it says so and leaves those two empty, so that the rest of Sandlot still builds.
set -euo pipefail
web=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
mkdir -p "$1"
cd "$1"
rm -rf built src
cp -r "$web"/{src,package.json,package-lock.json,tsconfig.json} .

install_packages() {
  ! cmp -s package-lock.json node_modules/.installed-lock.json || return 0
  npm ci --omit=dev --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error \
    --prefer-offline --fetch-retries 1 --fetch-retry-mintimeout 1000 --fetch-timeout 30000 \
    >/dev/null && cp package-lock.json node_modules/.installed-lock.json
}

# The libraries' licences ask to travel with their code.
licences() {
  echo '/*!'
  tail -n +1 node_modules/{preact,eventsource-parser,@xterm/*}/LICENSE
  echo '*/'
}

if ! install_packages; then
  echo "warning: building WITHOUT the dashboard, which needs npm and a registry that it can reach" >&2
  [[ -f app.js && ! -s app.js ]] || truncate --size 0 app.js app.css
  exit
fi
node_modules/.bin/esbuild app=src/main.tsx --bundle --minify --format=esm --target=es2022 \
  --log-level=warning --outdir=. "--banner:js=$(licences)"
touch built
