#pragma once

#include "base/error.h"
#include "store/states.h"

namespace sandlot::control {

// The reason that a sandbox shows, and that requests for it get, while its node is lost.
inline constexpr std::string_view kNodeLost = "node_lost";
Error nodeLost(const std::string& sandboxId);

Error noSuchSandbox(const std::string& sandboxId);

// Code::Conflict, with the details reason=sandbox_not_running, state and wake.
Error notRunning(const std::string& sandboxId, store::State state);
bool isNotRunning(const Error& error);

// Code::Conflict, with the details state and wake.
Error illegalAction(const std::string& sandboxId, store::Action action, store::State state);

}  // namespace sandlot::control
