#pragma once

#include <cstdint>

#include "base/json.h"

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

inline json::object toJson(const Shape& shape) {
  return {{"vcpus", shape.vcpus}, {"memory_mib", shape.memoryMib}, {"disk_mib", shape.diskMib}};
}

inline Shape shapeFromJson(const json::value& value) {
  return {get<int64_t>(value, "vcpus"), get<int64_t>(value, "memory_mib"),
          get<int64_t>(value, "disk_mib")};
}

}  // namespace sandlot::vmm
