#pragma once

#include "base/enum_names.h"
#include "store/database.h"
#include "store/node_report.h"

namespace sandlot::store {

// What the operator wants of a node. Only an active one is given sandboxes. Terminated is the
// operator's word that its VMs no longer run.
enum class NodeMode { Active, Cordoned, Draining, Terminated };
inline constexpr auto kNodeModeNames =
    enumNames<NodeMode>("active", "cordoned", "draining", "terminated");

// Carries the id of a node that has come or gone, or has another mode.
inline constexpr std::string_view kNodesChannel = "nodes";

struct Node {
  std::string id;    // "node_...", kept in its data folder.
  std::string name;  // Its host's, or its Kubernetes node's. An earlier node may have had it too.
  std::string url;   // Of its cluster listener: "https://10.0.0.5:8070".
  NodeMode mode = NodeMode::Active;
  std::string modeSetBy;  // "operator" or "kubernetes"
  Time leaseUntil;
  bool isLost = false;  // Its lease had run out when this was read.
  Time createdAt;
  NodeReport report;

  bool takesSandboxes() const { return mode == NodeMode::Active && !isLost && !report.isStopping; }
  // "ready", "cordoned", "draining", "stopping", "stopped", "lost" or "terminated"
  std::string_view state() const;
};

// Adds the node or renews its lease, by the database's clock, and returns it as it is then. Its
// mode is left alone. A lease of zero gives the lease up.
Node renewNode(Transaction& transaction, const Node& node, Duration lease);
// Oldest first.
std::vector<Node> listNodes(Transaction& transaction);
// The last one seen of that name, unless one has that id.
std::optional<Node> findNode(Transaction& transaction, const std::string& idOrName);
void setNodeMode(Transaction& transaction, const std::string& id, NodeMode mode,
                 std::string_view setBy);
// Forgets those that have been lost for that long and hold no sandbox.
void purgeNodes(Transaction& transaction, Duration lostFor);

}  // namespace sandlot::store
