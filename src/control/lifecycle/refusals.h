#pragma once

#include "base/error.h"
#include "store/states.h"

namespace sandlot::control {

Error noSuchSandbox(const std::string& sandboxId);

// Code::Conflict, with the details reason=sandbox_not_running, state and wake.
Error notRunning(const std::string& sandboxId, store::State state);
bool isNotRunning(const Error& error);

// Code::Conflict, with the details state and wake.
Error illegalAction(const std::string& sandboxId, store::Action action, store::State state);

}  // namespace sandlot::control
