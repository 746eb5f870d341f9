#include "cli/configuration/keys.h"

namespace sandlot::cli::configuration {

Keys serverKeys() {
  // clang-format off
  return {
    {"role", {"`all`",
      "`gateway`, `node`, or `all` for both. Also `--role`",
      [](auto& to, auto& value) { to.role = value.choice(kRoleNames); }}},
    {"data_dir", {"`~/.local/share/sandlot`",
      "Records, keys, disks and snapshots, for one server at a time. The default follows "
      "`XDG_DATA_HOME`. Also `--data-dir`, `SANDLOT_DATA_DIR`",
      [](auto& to, auto& value) { to.dataDir = value.path(); }}},
    {"cache_dir", {"`~/.cache/sandlot`",
      "What can be built again; servers may share it. The default follows `XDG_CACHE_HOME`. Also "
      "`--cache-dir`, `SANDLOT_CACHE_DIR`",
      [](auto& to, auto& value) { to.cacheDir = value.path(); }}},
    {"listen", {"`127.0.0.1:8080`",
      "The management API. Port 0 picks a free port; IPv6 is written `[::1]:8080`. Also "
      "`--listen`",
      [](auto& to, auto& value) { to.listen = value.address(); }}},
    {"data_listen", {"`127.0.0.1:8090`",
      "The data plane, which carries commands' input and output, and traffic to ports. Also "
      "`--data-listen`",
      [](auto& to, auto& value) { to.dataListen = value.address(); }}},
    {"domain", {"`sandlot.localhost`",
      "Preview URLs are `PORT-ID.<domain>`. The data plane's port is added, unless it ends in one "
      "such as `:443`",
      [](auto& to, auto& value) { to.domain = value.domain(); }}},
    {"tls.certificate", {"",
      "A PEM file with the certificate and its chain. With it, both listeners speak only TLS",
      [](auto& to, auto& value) { to.tlsCertificate = value.path(); }}},
    {"tls.key", {"",
      "A PEM file with its key, not encrypted",
      [](auto& to, auto& value) { to.tlsKey = value.path(); }}},
    {"keep_running", {"`false`",
      "At exit, leave sandboxes running for the next start to adopt, instead of suspending them. "
      "Also `--keep-running`",
      [](auto& to, auto& value) { to.keepRunning = value.flag(); }}},
    {"allow_emulated_remote", {"`false`",
      "Listen beyond loopback even under emulation, which is not a security boundary. Also "
      "`--allow-emulated-remote`",
      [](auto& to, auto& value) { to.allowEmulatedRemote = value.flag(); }}},
    {"log_level", {"`info`",
      "`debug`, `info`, `warning` or `error`. The log goes to stderr. Also `--log-level`",
      [](auto& to, auto& value) { to.logLevel = value.choice(log::kLevelNames); }}},
    {"log_format", {"`text`",
      "Or `json`, which adds a line for each request. Also `--log-format`",
      [](auto& to, auto& value) { to.logFormat = value.choice(log::kFormatNames); }}},
    {"metrics_listen", {"",
      "An address for `/metrics`, `/healthz` and `/readyz`, in plain HTTP and with no key. Also "
      "`--metrics-listen`",
      [](auto& to, auto& value) { to.metricsListen = value.address(); }}},
    {"public_url", {"The listener's own",
      "The management API's URL behind a balancer, with no path. `sandlot env` prints it",
      [](auto& to, auto& value) { to.publicUrl = value.origin(); }}},
    {"public_data_url", {"The listener's own",
      "The data plane's URL behind a balancer. Its port is the one that is added to `domain`",
      [](auto& to, auto& value) { to.publicDataUrl = value.origin(); }}},
    {"sessions.attach_token_ttl", {"`5m`",
      "How long an attach token can open its session: a number and `s`, `m`, `h` or `d`",
      [](auto& to, auto& value) { to.attachTokenLifetime = value.duration(); }}},
  };
  // clang-format on
}

}  // namespace sandlot::cli::configuration
