#pragma once

#include <fmt/format.h>

#include <string_view>

#include "base/enum_names.h"

// The server's log, on stderr. Keys, tokens, environments and command lines never go into it.
namespace sandlot::log {

enum class Level { Debug, Info, Warning, Error };
inline constexpr auto kLevelNames = enumNames<Level>("debug", "info", "warning", "error");

void setLevel(Level level);
void write(Level level, std::string_view message);

template <typename... Values>
void debug(fmt::format_string<Values...> format, Values&&... values) {
  write(Level::Debug, fmt::format(format, std::forward<Values>(values)...));
}

template <typename... Values>
void info(fmt::format_string<Values...> format, Values&&... values) {
  write(Level::Info, fmt::format(format, std::forward<Values>(values)...));
}

template <typename... Values>
void warning(fmt::format_string<Values...> format, Values&&... values) {
  write(Level::Warning, fmt::format(format, std::forward<Values>(values)...));
}

template <typename... Values>
void error(fmt::format_string<Values...> format, Values&&... values) {
  write(Level::Error, fmt::format(format, std::forward<Values>(values)...));
}

}  // namespace sandlot::log
