#pragma once

#include <cstdint>

namespace sandlot::image {

// For all the layers of an image together, counting what later layers delete.
struct LayerLimits {
  uint64_t unpackedBytes = uint64_t{64} << 30;
  uint64_t entries = 2'000'000;
};

}  // namespace sandlot::image
