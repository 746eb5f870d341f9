#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sandlot::egress {

// Reads big-endian fields from bytes that nobody vouches for. Beyond the end it gives zeros and
// empty text, and has failed for good, so a parser needs to check only once.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(size_t count) {
    if (count > rest_.size()) {
      failed_ = true;
      rest_ = {};
      return {};
    }
    const std::string_view part = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return part;
  }

  uint32_t number(size_t width) {
    uint32_t value = 0;
    for (const unsigned char byte : take(width)) value = value << 8 | byte;
    return value;
  }

  // Bytes that follow their own length.
  std::string_view counted(size_t width) { return take(number(width)); }

  size_t left() const { return rest_.size(); }
  bool failed() const { return failed_; }

 private:
  std::string_view rest_;
  bool failed_ = false;
};

inline std::string twoBytes(size_t number) {
  return {static_cast<char>(number >> 8), static_cast<char>(number)};
}

}  // namespace sandlot::egress
