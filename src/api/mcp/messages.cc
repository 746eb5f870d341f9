#include "api/mcp/messages.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"

namespace sandlot::api::mcp {
namespace {

constexpr std::string_view kEncodedStart = "=?base64?";
constexpr std::string_view kEncodedEnd = "?=";

}  // namespace

json::object errorMessage(const json::value& id, Fault fault, std::string_view text) {
  json::object error;
  error["code"] = static_cast<int>(fault);
  error["message"] = validUtf8(text);
  json::object message;
  message["jsonrpc"] = "2.0";
  message["id"] = id;
  message["error"] = std::move(error);
  return message;
}

const json::value& valueAt(const json::value& message, std::string_view pointer) {
  static const json::value kAbsent;
  json::error_code ignored;
  const json::value* found = message.find_pointer(pointer, ignored);
  return found != nullptr ? *found : kAbsent;
}

std::string textAt(const json::value& message, std::string_view pointer) {
  const json::value& found = valueAt(message, pointer);
  return found.is_string() ? std::string(found.get_string()) : std::string();
}

json::value idOf(const json::value& message) {
  const json::value& id = valueAt(message, "/id");
  return id.is_string() || id.is_int64() || id.is_uint64() ? id : json::value();
}

std::string versionOf(const json::value& message) {
  return textAt(message, "/params/_meta/io.modelcontextprotocol~1protocolVersion");
}

StringMap mirroredHeaders(const json::value& message) {
  StringMap headers;
  const std::string version = versionOf(message);
  if (version.empty()) return headers;
  const std::string method = textAt(message, "/method");
  headers.emplace(kVersionHeader, version);
  headers.emplace("Mcp-Method", method);
  if (method == "tools/call") headers.emplace("Mcp-Name", textAt(message, "/params/name"));
  return headers;
}

std::string encodeHeader(std::string_view text) {
  const auto isPlain = [](char letter) { return letter > ' ' && letter <= '~' && letter != '='; };
  if (std::ranges::all_of(text, isPlain)) return std::string(text);
  return fmt::format("{}{}{}", kEncodedStart, toBase64(text), kEncodedEnd);
}

std::string decodeHeader(std::string_view value) {
  if (!value.starts_with(kEncodedStart)) return std::string(value);
  std::string_view inner = value.substr(kEncodedStart.size());
  if (!inner.ends_with(kEncodedEnd)) return std::string(value);
  inner.remove_suffix(kEncodedEnd.size());
  return fromBase64(inner).value_or(std::string(value));
}

}  // namespace sandlot::api::mcp
