#pragma once

#include "base/json.h"

// What both transports know of MCP's messages.
namespace sandlot::api::mcp {

inline constexpr size_t kMaxMessageBytes = 8 << 20;

enum class Fault {
  NotJson = -32700,
  InvalidRequest = -32600,
  UnknownMethod = -32601,
  InvalidParams = -32602,
  Internal = -32603,
  HeaderMismatch = -32020,
  UnsupportedVersion = -32022,
};

json::object errorMessage(const json::value& id, Fault fault, std::string_view text);

// What a JSON pointer names, or null.
const json::value& valueAt(const json::value& message, std::string_view pointer);
// Empty unless that is a string.
std::string textAt(const json::value& message, std::string_view pointer);
// Null unless it has one of a type that the protocol allows.
json::value idOf(const json::value& message);
// Empty in the revisions that agree on one through `initialize`.
std::string versionOf(const json::value& message);

inline constexpr std::string_view kVersionHeader = "MCP-Protocol-Version";
// The headers that must repeat parts of a message that names its version.
StringMap mirroredHeaders(const json::value& message);
// Both are for such a header's value, which is in base64 unless it is plain ASCII.
std::string encodeHeader(std::string_view text);
std::string decodeHeader(std::string_view value);

}  // namespace sandlot::api::mcp
