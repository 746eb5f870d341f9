#pragma once

#include <cstdint>

namespace sandlot::vmm {

inline constexpr uint64_t kMib = 1 << 20;

struct Shape {
  int64_t vcpus = 0;
  int64_t memoryMib = 0;
  int64_t diskMib = 0;

  uint64_t memoryBytes() const { return memoryMib * kMib; }
  uint64_t diskBytes() const { return diskMib * kMib; }
  bool operator==(const Shape&) const = default;
};

}  // namespace sandlot::vmm
