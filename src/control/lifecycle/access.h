#pragma once

#include "control/lifecycle/entry.h"
#include "link/host/channel.h"
#include "node/node.h"

namespace sandlot::control {

// Whether it runs, or will once its queued operations have.
bool isHeadedForRunning(const Entry& entry);
// Whether an access would wake it.
bool wakesOnAccess(const Entry& entry);

// The way to the sandbox's agent, whichever VM that is in. It counts as a user of the entry.
std::shared_ptr<link::Endpoint> endpointOf(std::shared_ptr<Entry> entry, node::Node& node);

}  // namespace sandlot::control
