#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sandlot::api {

struct ByteRange {
  uint64_t offset = 0;
  uint64_t length = 0;  // 0: it lies outside the file.

  bool operator==(const ByteRange&) const = default;
};

// From a Range header. Empty unless that is one valid range of bytes; HTTP then lets a server send
// the whole file.
std::optional<ByteRange> parseRange(std::string_view header, uint64_t fileSize);

}  // namespace sandlot::api
