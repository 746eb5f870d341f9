#pragma once

#include "api/call.h"

namespace sandlot::api::mcp {

// POST /mcp: the Model Context Protocol's streamable HTTP transport, without sessions.
Task<Reply> serve(const Call& call);

}  // namespace sandlot::api::mcp
