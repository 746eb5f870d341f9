#pragma once

#include "cli/settings.h"
#include "control/builds/builds.h"
#include "control/catalog/catalog.h"
#include "control/network/policies.h"
#include "control/secrets/secrets.h"
#include "egress/network.h"
#include "egress/policy/guard.h"
#include "image/oci/source.h"
#include "vmm/driver.h"

namespace sandlot::cli {

// The parts of a server that runs VMs.
class Host {
 public:
  explicit Host(const Settings& settings) : settings_(settings) {}

  // Call these in their order. chooseVmm() must come before the process has any child.
  Task<> chooseVmm();
  // The depot is null on a standalone server. Guests are kept from the addresses that `isOwn`
  // names.
  Task<> openNode(control::Secrets& secrets, control::NetworkPolicies& policies,
                  image::Depot* depot, std::function<bool(const egress::Address&)> isOwn);
  void openCatalog(store::Database& database, control::Templates& templates,
                   control::NetworkPolicies& policies);
  // Returns once a sandbox of `base` can be started.
  Task<> prepareBase(control::Templates& templates);

  const vmm::Platform& platform() const { return driver_->platform(); }
  node::Node& node() { return *node_; }
  control::Builds& builds() { return *builds_; }
  control::Catalog& catalog() { return *catalog_; }

 private:
  const Settings& settings_;
  std::unique_ptr<vmm::Driver> driver_;
  std::optional<image::Library> library_;
  std::shared_ptr<const egress::Guard> guard_;
  std::optional<egress::Network> network_;
  std::unique_ptr<node::Node> node_;
  std::optional<image::Images> images_;
  std::optional<control::Builds> builds_;
  std::optional<control::Catalog> catalog_;
};

}  // namespace sandlot::cli
