#pragma once

#include "api/call.h"

namespace sandlot::api::mcp {

// For tools/list.
const json::array& describeTools();
bool isTool(std::string_view name);
// The result of a tool that exists. A failure is a result too, which a model can act on.
Task<json::object> callTool(const Call& call, std::string name, const json::value& arguments);

}  // namespace sandlot::api::mcp
