#pragma once

#include <set>

#include "node/pools/pools.h"
#include "store/database.h"
#include "store/warm_pool.h"

namespace sandlot::control {

class Templates;

struct WarmPoolView {
  store::WarmPool pool;
  bool isConfigured = false;  // It is as the configuration has it, and not in the database.
  vmm::Shape shape;           // Zero while its template cannot be found.
  node::PoolStatus status;
};

// Keeps the node's pools in line with what the operator asked for, and with the templates' tags.
// There is one pool for each template and shape. One that was stored overrides a configured one.
class WarmPools {
 public:
  WarmPools(store::Database& database, node::Node& node, Templates& templates);

  // The configured pools' templates are built in, or those of `organizationId`.
  Task<> start(std::vector<store::WarmPool> configured, std::string organizationId);

  Task<std::vector<WarmPoolView>> list();
  // Replaces the pool of the same template and shape. The template must exist.
  Task<WarmPoolView> put(store::WarmPool pool);
  Task<WarmPoolView> disable(std::string id);

  // The releases that pools are kept of.
  std::set<std::string> digests() const;

 private:
  Task<> refresh();
  Task<> refreshInTurn();
  Task<image::Release> releaseOf(store::WarmPool pool);
  Task<WarmPoolView> save(store::WarmPool pool);
  WarmPoolView withStatus(WarmPoolView view) const;

  store::Database& database_;
  node::Node& node_;
  Templates& templates_;
  std::map<std::string, WarmPoolView> views_;
  std::set<std::string> digests_;
  Mutex changing_;
};

}  // namespace sandlot::control
