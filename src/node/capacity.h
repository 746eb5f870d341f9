#pragma once

#include <functional>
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

  int64_t cpus() const { return cpus_; }
  int64_t memoryMib() const { return memoryMib_; }
  // Below zero if adopted VMs have more than there is.
  int64_t unreservedMib() const { return memoryMib_ - reservedMib_; }

  // Whether the shape fits beside all that is reserved, pools included.
  bool hasRoomFor(const vmm::Shape& shape) const;

  // Pools hold room only until a request needs it.
  struct Borrower {
    // Frees at least that many MiB at once if it holds so many, and otherwise nothing.
    std::function<void(int64_t mib)> giveBack = [](int64_t) {};
    std::function<void()> roomFreed = [] {};
  };
  void lendTo(Borrower borrower) { borrower_ = std::move(borrower); }

  // It blocks.
  static void requireDiskRoom(const fs::path& folder, const vmm::Shape& shape);

 private:
  int64_t cpus_;
  int64_t memoryMib_;
  int64_t reservedMib_ = 0;
  Borrower borrower_;
};

}  // namespace sandlot::node
