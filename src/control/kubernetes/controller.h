#pragma once

#include "base/async.h"
#include "base/files.h"

namespace sandlot::control {
class Fleet;
class WarmPools;
}  // namespace sandlot::control

namespace sandlot::control::kubernetes {

// What is empty comes from the pod's service account and environment.
struct Options {
  std::string namespaceName;
  std::string url;
  fs::path tokenFile;
  fs::path caFile;
};

// The gateway that the controller runs in.
struct Gateway {
  Fleet& fleet;
  WarmPools& pools;
  std::string organizationId;  // The managing one.
  // Its own management listener, and an administrator's key. Builds go through these to a node.
  std::string url;
  std::string apiKey;
};

// While this gateway holds the Lease, it reconciles the namespace's SandboxTemplate and WarmPool
// resources, and drains the nodes that Kubernetes has cordoned. It must last as long as the loop.
class Controller {
 public:
  // Checks the options, and sends nothing.
  static Task<std::unique_ptr<Controller>> open(Options options);
  virtual ~Controller() = default;

  virtual void start(Gateway gateway) = 0;
  // Hands the Lease back, if that can be done within two seconds.
  virtual Task<> stop() = 0;
};

}  // namespace sandlot::control::kubernetes
