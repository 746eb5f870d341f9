#pragma once

#include <memory>
#include <optional>

#include "base/files.h"
#include "vmm/shape.h"

namespace sandlot::node {

// Admission. Memory is promised in full to each VM. CPUs are shared and disks are sparse, so for
// those a sandbox is only refused more than the host has. Refusals are Code::CapacityUnavailable.
class Capacity {
 public:
  // The memory comes back when the last copy goes.
  using Reservation = std::shared_ptr<void>;

  Capacity(int64_t cpus, int64_t memoryMib) : cpus_(cpus), memoryMib_(memoryMib) {}

  Reservation reserve(const vmm::Shape& shape);
  // For a VM that runs already, and so cannot be refused.
  Reservation count(const vmm::Shape& shape);

  // It blocks.
  static void requireDiskRoom(const fs::path& folder, const vmm::Shape& shape);

 private:
  int64_t cpus_;
  int64_t memoryMib_;
  int64_t reservedMib_ = 0;
};

}  // namespace sandlot::node
