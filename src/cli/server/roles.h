#pragma once

#include "cli/server.h"

// Neither kind is ever destroyed: tasks that refer to it are still suspended when the process ends.
namespace sandlot::cli {

Task<Server*> startStandaloneServer(Settings settings);
// A gateway, a node, or both.
Task<Server*> startFleetServer(Settings settings, std::function<void(bool)> onWaiting);

}  // namespace sandlot::cli
