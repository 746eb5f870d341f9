#pragma once

#include <set>

#include "node/pools/pools.h"
#include "store/database.h"
#include "store/warm_pool.h"

namespace sandlot::store {
struct Node;
}

namespace sandlot::control {

class Fleet;
class Templates;

// For one template and shape, the first of these holds.
enum class PoolSource { Kubernetes, Api, Configuration };
inline constexpr auto kPoolSourceNames =
    enumNames<PoolSource>("kubernetes", "api", "configuration");

inline constexpr size_t kMaxPools = 1000;

struct WarmPoolView {
  store::WarmPool pool;
  PoolSource source = PoolSource::Api;
  std::string key;   // What its source calls it.
  vmm::Shape shape;  // Zero while its template cannot be found.
  store::PoolReport status;
};

// Keeps the node's pools in line with what the operator asked for, and with the templates' tags.
// There is one pool for each template and shape.
class WarmPools {
 public:
  WarmPools(store::Database& database, node::Node& node, Templates& templates);

  // Call it before start(). Figures are then the whole fleet's, of which the node `nodeId`, if this
  // process has one, keeps its share. Only a gateway's configured pools count.
  void joinFleet(Fleet& fleet, std::string nodeId, bool isGateway);
  // The configured pools' templates are built in, or those of `organizationId`.
  Task<> start(std::vector<store::WarmPool> configured, std::string organizationId);

  // By id.
  Task<std::vector<WarmPoolView>> list();
  // Replaces the pool of the same template and shape. The template must exist.
  Task<WarmPoolView> put(store::WarmPool pool);
  Task<WarmPoolView> disable(std::string id);
  // Replaces all that Kubernetes declares. Each one's `id` is its key, and of several for one
  // template and shape, that with the least key holds.
  Task<> declareFromKubernetes(std::vector<store::WarmPool> pools);

  // The releases that pools are kept of.
  std::set<std::string> digests() const;

 private:
  struct Entry {
    WarmPoolView view;
    std::optional<image::Release> release;

    // Empty if it is to hold no VMs.
    std::optional<node::PoolTarget> target() const;
  };

  Task<> refresh();
  Task<> refreshInTurn();
  Task<> load();
  Task<> resolve(Entry& entry);
  Task<> setTargets();
  Task<> follow();
  Task<> catchUp();
  Task<> declare(std::string_view prefix, std::vector<store::WarmPool> pools);
  Task<image::Release> releaseOf(store::WarmPool pool);
  Task<WarmPoolView> save(store::WarmPool pool);
  std::map<std::string, const Entry*> inForce() const;
  Task<std::shared_ptr<const std::vector<store::Node>>> nodes();
  WarmPoolView withStatus(const Entry& entry, const std::vector<store::Node>* nodes) const;
  void markStale();

  store::Database& database_;
  node::Node& node_;
  Templates& templates_;
  std::map<std::string, store::WarmPool> configured_;  // By id.
  std::vector<Entry> entries_;                         // In the order in which they hold.
  Mutex changing_;

  Fleet* fleet_ = nullptr;
  std::string nodeId_;
  bool mustStoreConfigured_ = false;
  bool isStale_ = true;
  bool nodesChanged_ = false;
  bool mustRetry_ = false;
  Signal heard_;
};

}  // namespace sandlot::control
