#pragma once

#include "base/json.h"
#include "base/time.h"

// How values are spelled inside a record's JSON document.
namespace sandlot::store {

inline json::value timeToJson(std::optional<Time> time) {
  return time ? json::value(toMicroseconds(*time)) : json::value();
}

inline std::optional<Time> getTime(const json::value& document, std::string_view key) {
  const auto count = getOptional<int64_t>(document, key);
  return count ? std::optional(fromMicroseconds(*count)) : std::nullopt;
}

template <typename Enum, size_t Count>
json::value nameToJson(const EnumNames<Enum, Count>& names, std::optional<Enum> value) {
  return value ? json::value(names[*value]) : json::value();
}

template <typename Enum, size_t Count>
std::optional<Enum> getNamed(const EnumNames<Enum, Count>& names, const json::value& document,
                             std::string_view key) {
  return names.find(getOptional<std::string>(document, key).value_or(""));
}

}  // namespace sandlot::store
