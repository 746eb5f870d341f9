#pragma once

#include <optional>
#include <string>

#include "base/files.h"
#include "base/log.h"
#include "base/log_format.h"
#include "base/time.h"
#include "control/builds/options.h"
#include "egress/policy/options.h"
#include "image/oci/options.h"
#include "store/objects/objects.h"
#include "store/postgres.h"
#include "store/warm_pool.h"
#include "vmm/options.h"

namespace sandlot::cli {

// With PostgreSQL, All is a gateway and a node in one process. Without, it is a standalone server.
enum class Role { All, Gateway, Node };
inline constexpr auto kRoleNames = enumNames<Role>("all", "gateway", "node");

struct ClusterSettings {
  fs::path secretFile;
  std::string listen = "0.0.0.0:8070";  // Where a node takes the gateways' requests.
  std::string advertise;                // A host, or a host and a port. Empty: as it listens.
  std::string nodeName;                 // Empty: the host's name.
  Duration lease = 30s;
  int64_t cacheMib = 51200;  // What a node keeps of S3's objects beyond what its VMs need.
};

// What is empty comes from the pod's service account and environment.
struct KubernetesSettings {
  bool enabled = false;
  std::string namespaceName;
  std::string url;
  fs::path tokenFile;
  fs::path caFile;
};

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
  // For large requests and answers together. Unset: a part of what the host has.
  std::optional<int64_t> requestsMib;
  Duration attachTokenLifetime = 5min;
  std::vector<store::WarmPool> pools{{.templateName = "base", .least = 2, .most = 2}};

  Role role = Role::All;
  // What clients use for each listener, with no "/" at the end. Empty: this process's own.
  std::string publicUrl;
  std::string publicDataUrl;
  log::Format logFormat = log::Format::Text;
  std::string metricsListen;  // Empty: there is no such listener.
  ClusterSettings cluster;
  store::PostgresOptions postgres{.connections = 8};  // A process with a node opens only one.
  store::S3Options s3;
  KubernetesSettings kubernetes;

  bool isInFleet() const { return !postgres.url.empty(); }
  bool runsVms() const { return role != Role::Gateway; }
  bool servesClients() const { return role != Role::Node; }
  // For a private server, whatever the configuration file is meant for.
  void leaveFleet() {
    role = Role::All;
    publicUrl = publicDataUrl = metricsListen = "";
    cluster = {};
    postgres = {};
    s3 = {};
    kubernetes = {};
  }
  // Where `sandlot install` puts programs.
  fs::path programsDir() const { return dataDir / "bin"; }
};

}  // namespace sandlot::cli
