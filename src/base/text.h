#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sandlot {

std::string_view trim(std::string_view text);
// Keeps empty parts.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string lowerCase(std::string_view text);
std::string toHex(std::string_view bytes);
// Replaces each byte that is not part of valid UTF-8 with U+FFFD.
std::string validUtf8(std::string_view bytes);
// Safe to show in a message or on a terminal: quoted, with control characters escaped, and cut.
std::string quote(std::string_view text, size_t limit = 256);

// Empty unless the whole text is a decimal number that fits.
template <typename Number>
std::optional<Number> parseNumber(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// The rest of the first line that begins with `key`, as in /proc's "key: value" files.
std::string_view fieldOf(std::string_view text, std::string_view key);
// The number with which that value begins, or 0.
unsigned long numberFieldOf(std::string_view text, std::string_view key);

}  // namespace sandlot
