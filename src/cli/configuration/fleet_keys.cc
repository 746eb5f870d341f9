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
    {"cluster.secret_file", [](auto& to, auto& value) { to.cluster.secretFile = value.path(); }},
    {"cluster.listen", [](auto& to, auto& value) { to.cluster.listen = value.address(); }},
    {"cluster.advertise",
     [](auto& to, auto& value) { to.cluster.advertise = value.checkedText("10.0.0.5", checkAdvertised); }},
    {"cluster.node_name",
     [](auto& to, auto& value) { to.cluster.nodeName = value.checkedText("node-1", checkNodeName); }},
    {"cluster.lease", setLease},
    {"cluster.cache_mib",
     [](auto& to, auto& value) { to.cluster.cacheMib = value.number(0, kMaxCapacityMib); }},
    {"postgres.url", setPostgresUrl},
    {"postgres.password_file",
     [](auto& to, auto& value) { to.postgres.passwordFile = value.path(); }},
    {"postgres.connections",
     [](auto& to, auto& value) { to.postgres.connections = value.number(1, 256); }},
    {"s3.endpoint", [](auto& to, auto& value) { to.s3.endpoint = value.origin(); }},
    {"s3.bucket", [](auto& to, auto& value) { to.s3.bucket = value.text("sandlot"); }},
    {"s3.region", [](auto& to, auto& value) { to.s3.region = value.text("us-east-1"); }},
    {"s3.prefix",
     [](auto& to, auto& value) { to.s3.prefix = value.isEmptyText() ? "" : value.text("a/"); }},
    {"s3.credentials_file", [](auto& to, auto& value) { to.s3.credentialsFile = value.path(); }},
    {"s3.ca_file", [](auto& to, auto& value) { to.s3.caFile = value.path(); }},
    {"kubernetes.enabled", [](auto& to, auto& value) { to.kubernetes.enabled = value.flag(); }},
    {"kubernetes.namespace",
     [](auto& to, auto& value) { to.kubernetes.namespaceName = value.text("sandlot"); }},
    {"kubernetes.url", [](auto& to, auto& value) { to.kubernetes.url = value.origin(); }},
    {"kubernetes.token_file",
     [](auto& to, auto& value) { to.kubernetes.tokenFile = value.path(); }},
    {"kubernetes.ca_file", [](auto& to, auto& value) { to.kubernetes.caFile = value.path(); }},
  };
  // clang-format on
}

}  // namespace sandlot::cli::configuration
