#pragma once

#include <boost/json.hpp>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"

// Helpers for JSON that Sandlot itself wrote. A user's JSON needs errors that name the field.
namespace sandlot {

namespace json = boost::json;

using StringMap = std::map<std::string, std::string>;

template <typename Value>
Value get(const json::value& object, std::string_view key) {
  return json::value_to<Value>(object.at(key));
}

// Empty when the key is absent or null.
template <typename Value>
std::optional<Value> getOptional(const json::value& object, std::string_view key) {
  const json::value* value = object.as_object().if_contains(key);
  if (value == nullptr || value->is_null()) return std::nullopt;
  return json::value_to<Value>(*value);
}

inline std::string getText(const json::value& object, std::string_view key) {
  return get<std::string>(object, key);
}

template <typename Value>
json::value orNull(const std::optional<Value>& value) {
  return value ? json::value_from(*value) : json::value();
}

// A file that holds one object with a "format" number. Reading refuses a format above `newest`.
void writeDocument(const fs::path& path, int format, json::object content,
                   Durability durability = Durability::PowerCut);
std::optional<json::value> readDocument(const fs::path& path, int newest);

}  // namespace sandlot
