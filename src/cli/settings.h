#pragma once

#include <optional>
#include <string>

#include "base/files.h"
#include "base/log.h"
#include "base/time.h"
#include "control/builds/options.h"
#include "egress/policy/options.h"
#include "image/oci/options.h"
#include "store/warm_pool.h"
#include "vmm/options.h"

namespace sandlot::cli {

// A server's settings: defaults, then the configuration file, then flags.
struct Settings {
  fs::path dataDir;
  fs::path cacheDir;
  std::string listen = "127.0.0.1:8080";
  std::string dataListen = "127.0.0.1:8090";
  // Ports are at <port>-<id>.<domain>. Unless it ends in a port, the data plane's is added.
  std::string domain = "sandlot.localhost";
  // For both listeners. Empty: no TLS.
  fs::path tlsCertificate;
  fs::path tlsKey;
  // Lets a server that only emulates listen beyond loopback.
  bool allowEmulatedRemote = false;
  bool keepRunning = false;
  log::Level logLevel = log::Level::Info;
  vmm::Options vmm;
  egress::Options egress;
  image::ImageOptions images;
  control::BuildOptions builds;
  // The memory that sandboxes may be promised in all. Unset: what the host has.
  std::optional<int64_t> capacityMemoryMib;
  Duration attachTokenLifetime = 5min;
  std::vector<store::WarmPool> pools{{.templateName = "base", .least = 2, .most = 2}};

  // Where `sandlot install` puts programs.
  fs::path programsDir() const { return dataDir / "bin"; }
};

}  // namespace sandlot::cli
