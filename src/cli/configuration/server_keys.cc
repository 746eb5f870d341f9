#include "cli/configuration/keys.h"

namespace sandlot::cli::configuration {

Keys serverKeys() {
  // clang-format off
  return {
    {"role", [](auto& to, auto& value) { to.role = value.choice(kRoleNames); }},
    {"data_dir", [](auto& to, auto& value) { to.dataDir = value.path(); }},
    {"cache_dir", [](auto& to, auto& value) { to.cacheDir = value.path(); }},
    {"listen", [](auto& to, auto& value) { to.listen = value.address(); }},
    {"data_listen", [](auto& to, auto& value) { to.dataListen = value.address(); }},
    {"domain", [](auto& to, auto& value) { to.domain = value.domain(); }},
    {"tls.certificate", [](auto& to, auto& value) { to.tlsCertificate = value.path(); }},
    {"tls.key", [](auto& to, auto& value) { to.tlsKey = value.path(); }},
    {"keep_running", [](auto& to, auto& value) { to.keepRunning = value.flag(); }},
    {"allow_emulated_remote", [](auto& to, auto& value) { to.allowEmulatedRemote = value.flag(); }},
    {"log_level", [](auto& to, auto& value) { to.logLevel = value.choice(log::kLevelNames); }},
    {"log_format", [](auto& to, auto& value) { to.logFormat = value.choice(log::kFormatNames); }},
    {"metrics_listen", [](auto& to, auto& value) { to.metricsListen = value.address(); }},
    {"public_url", [](auto& to, auto& value) { to.publicUrl = value.origin(); }},
    {"public_data_url", [](auto& to, auto& value) { to.publicDataUrl = value.origin(); }},
    {"sessions.attach_token_ttl",
     [](auto& to, auto& value) { to.attachTokenLifetime = value.duration(); }},
  };
  // clang-format on
}

}  // namespace sandlot::cli::configuration
