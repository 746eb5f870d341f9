#pragma once

#include <span>

#include "node/pools/pools.h"
#include "store/nodes.h"

// How a fleet's pool is divided among its nodes, and added up again.
namespace sandlot::control {

// One node's part. Each node works out its own, and the parts add up to the whole. A node that
// takes no sandboxes gets none.
node::PoolTarget shareOf(node::PoolTarget whole, std::span<const store::Node> nodes,
                         const std::string& nodeId);

// From the reports of the nodes that are up.
store::PoolReport statusOf(const node::PoolTarget& whole, std::span<const store::Node> nodes);

}  // namespace sandlot::control
