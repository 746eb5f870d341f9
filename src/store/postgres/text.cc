#include "store/postgres/text.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace sandlot::store::postgres {
namespace {

constexpr char kEscape = '\x01';

bool isPlainAscii(unsigned char byte) { return byte > kEscape && byte < 0x80; }

// The length of the character at the start of `bytes`, or 0 if it needs an escape.
size_t storableLength(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes.front());
  if (lead < 0x80) return isPlainAscii(lead) ? 1 : 0;
  const std::string_view sequence = bytes.substr(0, lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4);
  return validUtf8(sequence) == sequence ? sequence.size() : 0;
}

}  // namespace

std::string escapeText(std::string_view bytes) {
  if (std::ranges::all_of(bytes, isPlainAscii)) return std::string(bytes);
  std::string text;
  while (!bytes.empty()) {
    const size_t length = storableLength(bytes);
    if (length > 0) {
      text += bytes.substr(0, length);
    } else {
      text += kEscape + toHex(bytes.substr(0, 1));
    }
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return text;
}

std::string unescapeText(std::string_view text) {
  std::string bytes;
  for (size_t at = 0;
       (at = text.find(kEscape)) != std::string_view::npos && at + 2 < text.size();) {
    unsigned char byte = 0;
    std::from_chars(text.data() + at + 1, text.data() + at + 3, byte, 16);
    bytes += text.substr(0, at);
    bytes += static_cast<char>(byte);
    text.remove_prefix(at + 3);
  }
  bytes += text;
  return bytes;
}

}  // namespace sandlot::store::postgres
