#pragma once

#include <map>

#include "base/bell.h"
#include "control/fleet/placement.h"
#include "store/nodes.h"

namespace sandlot::control {

// Where the requests for a sandbox go.
struct Whereabouts {
  store::Node node;  // It may be lost, and then the sandbox is too.
  int64_t epoch = 0;
};

// What a process of a fleet knows of all its nodes. Gateways and nodes each have one.
class Fleet {
 public:
  explicit Fleet(store::Database& database);

  // Oldest first, and at most a second or so out of date.
  Task<std::shared_ptr<const std::vector<store::Node>>> nodes();
  // As it is now. An unknown one is Code::NotFound.
  Task<store::Node> node(std::string idOrName);
  // The listener hears that a node has come or gone, or has another mode.
  void onChanged(std::function<void()> listener) { listeners_.push_back(std::move(listener)); }

  // Any mode but Terminated. `setBy` is "operator" or "kubernetes".
  Task<store::Node> setMode(std::string idOrName, store::NodeMode mode, std::string setBy);
  // Takes the operator's word that a lost node's VMs no longer run. Its sandboxes go to other
  // nodes, under their own ids, as they were last saved.
  Task<store::Node> terminate(std::string idOrName);

  // The best node for it. Empty if none that takes sandboxes has the room.
  Task<std::optional<store::Node>> place(Demand demand);
  // Else one that has no room, and will say so. Code::ServiceUnavailable if none takes sandboxes.
  Task<store::Node> placeAnyway(Demand demand);
  // For work that any node can do. Code::ServiceUnavailable if none is up.
  Task<store::Node> anyNode();
  // Empty if the sandbox is unknown or deleted. One that a lost node or none has, and that any
  // could have, is moved first. Code::ServiceUnavailable if it has no node and none is up.
  Task<std::optional<Whereabouts>> locate(std::string sandboxId);

  Task<std::optional<store::Node>> ownerOf(const store::Sandbox& sandbox);
  // Moves those of that node's sandboxes that any could have, and that one has the room for. An
  // empty id means those that have no node.
  Task<> rehomeAll(std::string nodeId);

  // In the order of their ids, after `last`.
  Task<std::vector<store::Sandbox>> sandboxesOn(std::string nodeId, std::string last, size_t limit);
  Task<int64_t> countSandboxesOn(std::string nodeId);

  // It rings when the operation may have changed. Get it before reading that, or news is missed.
  std::shared_ptr<Bell> watchOperation(const std::string& id);

 private:
  void forgetNodes();
  Task<> refreshQuietly();
  Task<> rehome(store::Sandbox sandbox, std::string nodeId);
  void hearOfOperation(const std::string& id);

  store::Database& database_;
  std::shared_ptr<std::vector<store::Node>> nodes_;
  Deadline freshUntil_;
  uint64_t version_ = 0;  // Rises with each sign that `nodes_` is out of date.
  Mutex reading_;
  std::optional<Error> failure_;
  Deadline failedAt_;
  std::vector<std::function<void()>> listeners_;
  std::multimap<std::string, Bell*> watches_;
};

}  // namespace sandlot::control
