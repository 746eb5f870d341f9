#include "api/range.h"

#include <algorithm>

#include "base/text.h"

namespace sandlot::api {

std::optional<ByteRange> parseRange(std::string_view header, uint64_t fileSize) {
  constexpr std::string_view kUnit = "bytes=";
  if (lowerCase(header.substr(0, kUnit.size())) != kUnit) return std::nullopt;
  const auto ends = split(trim(header.substr(kUnit.size())), '-');
  if (ends.size() != 2) return std::nullopt;
  const auto first = parseNumber<uint64_t>(ends[0]);
  const auto last = parseNumber<uint64_t>(ends[1]);
  if (ends[0].empty() && last) {
    const uint64_t length = std::min(*last, fileSize);
    return ByteRange{fileSize - length, length};
  }
  if (!first || (!ends[1].empty() && (!last || *last < *first))) return std::nullopt;
  if (*first >= fileSize) return ByteRange{fileSize, 0};
  return ByteRange{*first, std::min(last.value_or(UINT64_MAX), fileSize - 1) - *first + 1};
}

}  // namespace sandlot::api
