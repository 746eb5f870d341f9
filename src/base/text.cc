#include "base/text.h"

namespace sandlot {
namespace {

// The length of the valid sequence at the start of `bytes`, or 0. The ranges are RFC 3629's.
size_t utf8SequenceLength(std::string_view bytes) {
  const auto at = [&](size_t index) { return static_cast<unsigned char>(bytes[index]); };
  const unsigned lead = at(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (bytes.size() < length) return 0;
  const unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (at(1) < low || at(1) > high) return 0;
  for (size_t index = 2; index < length; ++index) {
    if ((at(index) & 0xC0) != 0x80) return 0;
  }
  return length;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string lowerCase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string toHex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const unsigned char byte : bytes) {
    hex += kDigits[byte >> 4];
    hex += kDigits[byte & 15];
  }
  return hex;
}

std::string validUtf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const size_t length = utf8SequenceLength(bytes);
    text += length > 0 ? bytes.substr(0, length) : "\xEF\xBF\xBD";
    bytes.remove_prefix(length > 0 ? length : 1);
  }
  return text;
}

std::string quote(std::string_view text, size_t limit) {
  std::string quoted = "'";
  for (const char letter : validUtf8(text.substr(0, limit))) {
    if (static_cast<unsigned char>(letter) < 0x20 || letter == 0x7F) {
      quoted += "\\x" + toHex({&letter, 1});
    } else {
      quoted += letter;
    }
  }
  return quoted + (text.size() > limit ? "...'" : "'");
}

std::string_view fieldOf(std::string_view text, std::string_view key) {
  for (std::string_view line : split(text, '\n')) {
    if (!line.starts_with(key)) continue;
    line.remove_prefix(key.size());
    if (line.empty() || std::string_view(" \t:").find(line[0]) == std::string_view::npos) continue;
    line = trim(line);
    return line.starts_with(':') ? trim(line.substr(1)) : line;
  }
  return {};
}

unsigned long numberFieldOf(std::string_view text, std::string_view key) {
  return parseNumber<unsigned long>(split(fieldOf(text, key), ' ').front()).value_or(0);
}

}  // namespace sandlot
