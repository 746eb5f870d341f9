#pragma once

#include "cli/commands.h"

// A server inside a command, for when none is running.
namespace sandlot::cli {

// Starts one on loopback, on a data folder of its own, and stops it and removes the folder after
// `use`. It may not be ready yet when `use` is called, which should delete what it creates.
Task<> withEmbeddedServer(Settings settings, std::function<Task<>(Server&)> use);

// Every sandbox and snapshot, so only for an embedded server.
Task<> deleteEverything(Api api);

}  // namespace sandlot::cli
