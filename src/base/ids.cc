#include "base/ids.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "base/crypto.h"
#include "base/text.h"
#include "base/time.h"

namespace sandlot {
namespace {

// Milliseconds above a 12-bit counter, as in RFC 9562, section 6.2.
uint64_t nextStamp() {
  static std::mutex mutex;
  static uint64_t last = 0;
  const std::lock_guard lock(mutex);
  last = std::max(last + 1, static_cast<uint64_t>(toMicroseconds(now()) / 1000) << 12);
  return last;
}

}  // namespace

std::string newId(std::string_view prefix) {
  const uint64_t stamp = nextStamp();
  std::string random = randomBytes(8);
  random[0] = static_cast<char>((random[0] & 0x3F) | 0x80);
  const std::string tail = toHex(random);
  return fmt::format("{}{:08x}-{:04x}-7{:03x}-{}-{}", prefix, stamp >> 28, (stamp >> 12) & 0xFFFF,
                     stamp & 0xFFF, tail.substr(0, 4), tail.substr(4));
}

bool isId(std::string_view text, std::string_view prefix) {
  constexpr std::string_view kPattern = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  if (!text.starts_with(prefix)) return false;
  return std::ranges::equal(text.substr(prefix.size()), kPattern, [](char letter, char expected) {
    if (expected == '-') return letter == '-';
    return (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'f');
  });
}

}  // namespace sandlot
