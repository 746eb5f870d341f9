#pragma once

#include "cli/commands.h"

namespace sandlot::cli {

// `sandlot mcp`: carries messages between standard input and output and a server's /mcp. With no
// server running it starts its own, whose sandboxes end with it.
Task<int> serveMcp(ServerFlags flags);

}  // namespace sandlot::cli
