#!/usr/bin/env bash
# Usage: install.sh NAMESPACE VALUES
# Installs or upgrades the chart with the image that Tilt has built, and prints its objects for Tilt.
set -euo pipefail
image=${TILT_IMAGE_0:?Tilt sets this}

helm upgrade --install sandlot "$(dirname "$0")/../helm/sandlot" --namespace "$1" --create-namespace \
  --values "$2" --set-string "image.repository=${image%:*},image.tag=${image##*:}" --timeout 30m >&2
kubectl get deployments,daemonsets,services --namespace "$1" --output yaml \
  --selector app.kubernetes.io/name=sandlot,app.kubernetes.io/instance=sandlot
