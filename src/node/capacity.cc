#include "node/capacity.h"

#include <fmt/format.h>

#include "base/error.h"

namespace sandlot::node {

Capacity::Reservation Capacity::reserve(const vmm::Shape& shape) {
  if (shape.vcpus > cpus_) {
    throw Error(Code::CapacityUnavailable,
                fmt::format("the sandbox needs {} vCPUs and the host has {} CPUs; ask for fewer",
                            shape.vcpus, cpus_));
  }
  if (!hasRoomFor(shape)) borrower_.giveBack(reservedMib_ + shape.memoryMib - memoryMib_);
  if (!hasRoomFor(shape)) {
    throw Error(
        Code::CapacityUnavailable,
        fmt::format("the sandbox needs {} MiB of memory, and {} of the host's {} MiB are "
                    "left; ask for less, or suspend or delete other sandboxes",
                    shape.memoryMib, std::max<int64_t>(memoryMib_ - reservedMib_, 0), memoryMib_));
  }
  return count(shape);
}

Capacity::Reservation Capacity::count(const vmm::Shape& shape) {
  reservedMib_ += shape.memoryMib;
  return {this, [this, mib = shape.memoryMib](void*) {
            reservedMib_ -= mib;
            borrower_.roomFreed();
          }};
}

bool Capacity::hasRoomFor(const vmm::Shape& shape) const {
  return shape.vcpus <= cpus_ && reservedMib_ + shape.memoryMib <= memoryMib_;
}

void Capacity::requireDiskRoom(const fs::path& folder, const vmm::Shape& shape) {
  const uint64_t available = fs::space(folder).available;
  if (shape.diskBytes() > available) {
    throw Error(Code::CapacityUnavailable,
                fmt::format("the sandbox needs a disk of {} MiB and the host has {} MiB free; ask "
                            "for less, or free some space",
                            shape.diskMib, available / vmm::kMib));
  }
}

}  // namespace sandlot::node
