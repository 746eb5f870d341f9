#pragma once

#include "control/lifecycle/entry.h"
#include "link/host/channel.h"
#include "node/node.h"

namespace sandlot::control {

// Whether it runs, or will once its queued operations have.
bool isHeadedForRunning(const Entry& entry);
// Whether such a use would wake it.
bool wakesFor(const Entry& entry, Use use);

// The way to the sandbox's agent, whichever VM that is in. It counts as a user of the entry.
std::shared_ptr<link::Endpoint> endpointOf(std::shared_ptr<Entry> entry, node::Node& node, Use use);

// For the server itself. It neither counts as a use nor waits for a VM.
std::shared_ptr<link::Endpoint> unnoticedEndpointOf(std::string id, node::Node& node);

}  // namespace sandlot::control
