#pragma once

#include "node/node.h"

namespace sandlot::node {

// The node of a gateway, which has no VMs and no files. Its housekeeping does nothing, its pools
// stay empty, and all else throws runsNoVms().
std::unique_ptr<Node> absentNode();

// Code::ServiceUnavailable
Error runsNoVms();

}  // namespace sandlot::node
