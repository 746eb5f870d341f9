#include "cli/configuration/fleet.h"
#include "cli/configuration/keys.h"

namespace sandlot::cli::configuration {
namespace {

void setLease(Settings& settings, const Value& value) {
  settings.cluster.lease = value.duration();
  if (settings.cluster.lease < 1s || settings.cluster.lease > 1h) {
    value.reject("must be from 1s to 1h");
  }
}

void setPostgresUrl(Settings& settings, const Value& value) {
  settings.postgres.url = value.text("postgresql://sandlot@db/sandlot");
}

}  // namespace

Keys fleetKeys() {
  // clang-format off
  return {
    {"cluster.secret_file", {"Required in a fleet",
      "A file of 32 to 4096 random characters, the same for every process",
      [](auto& to, auto& value) { to.cluster.secretFile = value.path(); }}},
    {"cluster.listen", {"`0.0.0.0:8070`",
      "Where a node takes gateways' requests. Under emulation, beyond loopback needs "
      "`allow_emulated_remote`. Also `--cluster-listen`",
      [](auto& to, auto& value) { to.cluster.listen = value.address(); }}},
    {"cluster.advertise", {"As it listens",
      "The host, or host and port, at which gateways reach a node. For a wildcard address the "
      "default is the host's name. Also `--advertise`, `SANDLOT_ADVERTISE`",
      [](auto& to, auto& value) { to.cluster.advertise = value.checkedText("10.0.0.5", checkAdvertised); }}},
    {"cluster.node_name", {"The host's name",
      "Up to 253 letters, digits, `.`, `-` and `_`. Also `--node-name`, `SANDLOT_NODE_NAME`",
      [](auto& to, auto& value) { to.cluster.nodeName = value.checkedText("node-1", checkNodeName); }}},
    {"cluster.lease", {"`30s`",
      "How long a node may go unheard before it is lost, from `1s` to `1h`",
      setLease}},
    {"cluster.cache_mib", {"`51200`",
      "What a node keeps of the bucket, beyond what its VMs need",
      [](auto& to, auto& value) { to.cluster.cacheMib = value.number(0, kMaxCapacityMib); }}},
    {"postgres.url", {"",
      "As libpq takes it. It makes this process part of a fleet",
      setPostgresUrl}},
    {"postgres.password_file", {"",
      "A file with the password",
      [](auto& to, auto& value) { to.postgres.passwordFile = value.path(); }}},
    {"postgres.connections", {"`8`",
      "A gateway's, up to 256. A process with a node has one",
      [](auto& to, auto& value) { to.postgres.connections = value.number(1, 256); }}},
    {"s3.endpoint", {"AWS's",
      "A URL with no path",
      [](auto& to, auto& value) { to.s3.endpoint = value.origin(); }}},
    {"s3.bucket", {"Required on nodes",
      "The bucket. Gateways do not use it",
      [](auto& to, auto& value) { to.s3.bucket = value.text("sandlot"); }}},
    {"s3.region", {"`us-east-1`",
      "The region that requests are signed for",
      [](auto& to, auto& value) { to.s3.region = value.text("us-east-1"); }}},
    {"s3.prefix", {"",
      "Goes before every key",
      [](auto& to, auto& value) { to.s3.prefix = value.isEmptyText() ? "" : value.text("a/"); }}},
    {"s3.credentials_file", {"The `AWS_*` variables",
      "A file with the access key",
      [](auto& to, auto& value) { to.s3.credentialsFile = value.path(); }}},
    {"s3.ca_file", {"The system's",
      "The certificates to trust",
      [](auto& to, auto& value) { to.s3.caFile = value.path(); }}},
    {"kubernetes.enabled", {"`false`",
      "Gateways reconcile the custom resources, and drain cordoned nodes",
      [](auto& to, auto& value) { to.kubernetes.enabled = value.flag(); }}},
    {"kubernetes.namespace", {"The pod's",
      "Where those resources are",
      [](auto& to, auto& value) { to.kubernetes.namespaceName = value.text("sandlot"); }}},
    {"kubernetes.url", {"The pod's",
      "The API server",
      [](auto& to, auto& value) { to.kubernetes.url = value.origin(); }}},
    {"kubernetes.token_file", {"The pod's",
      "A file with the token for the API server",
      [](auto& to, auto& value) { to.kubernetes.tokenFile = value.path(); }}},
    {"kubernetes.ca_file", {"The pod's",
      "The certificates that the API server is checked against",
      [](auto& to, auto& value) { to.kubernetes.caFile = value.path(); }}},
  };
  // clang-format on
}

}  // namespace sandlot::cli::configuration
