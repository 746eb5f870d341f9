#pragma once

#include <span>

#include "store/nodes.h"
#include "store/sandboxes.h"

namespace sandlot::control {

// What a sandbox, or a build, needs of a node.
struct Demand {
  vmm::Shape shape;  // Zero if it needs no room.
  std::string releaseDigest;
  std::string platform;  // That of its saved memory, if it has any.
  bool mayUsePool = false;
  std::set<std::string> refusedBy;  // Nodes' ids.
};

// For a sandbox's VM, and for the sandbox as it is, which may need none.
Demand demandToRun(const store::Sandbox& sandbox);
Demand demandToHold(const store::Sandbox& sandbox);

bool fits(const store::NodeReport& report, const Demand& demand);

// The index of the best node that takes sandboxes and fits: one with a pooled VM, else one that has
// the release and would keep a quarter of its memory free, else any. Among equals it is the one
// with the largest share of its memory free.
std::optional<size_t> bestNode(std::span<const store::Node> nodes, const Demand& demand);

// Counts the demand against the node, until its next report does.
void charge(store::Node& node, const Demand& demand);

}  // namespace sandlot::control
