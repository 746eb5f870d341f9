#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>

namespace sandlot::image {

inline std::string mebibytes(uint64_t bytes) {
  return fmt::format("{:.1f} MiB", static_cast<double>(bytes) / (1 << 20));
}

}  // namespace sandlot::image
