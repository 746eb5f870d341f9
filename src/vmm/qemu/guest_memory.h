#pragma once

#include "vmm/driver.h"

namespace sandlot::vmm::qemu {

// A guest's memory, reached through QEMU's process. Offsets count from its start, here and in
// files. All but the constructor block.
class GuestMemory {
 public:
  // `mapping` is where it lies in QEMU's address space.
  GuestMemory(pid_t pid, Extent mapping);

  // The pages that it no longer shares with a file: those that have been written.
  Extents privatePages() const;

  // These two return the pages that were saved, which with `skipZeros` leaves the empty ones out.
  Extents copy(const Extents& pages, const Fd& blank, bool skipZeros) const;
  // Writes only the pages that differ from what the file has.
  Extents update(const Extents& pages, const Fd& earlierCopy, bool skipZeros) const;

  void apply(const std::vector<Patch>& patches) const;

 private:
  Extents updatePart(const Extents& pages, const Fd& earlierCopy, bool skipZeros) const;
  std::optional<Extents> scanPageTables() const;
  Extents readPageMap() const;
  void read(const Extents& pages, const PieceVisitor& visit) const;

  pid_t pid_;
  Extent mapping_;
  Fd memory_;
  Fd pageMap_;
};

}  // namespace sandlot::vmm::qemu
