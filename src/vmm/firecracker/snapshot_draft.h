#pragma once

#include "vmm/driver.h"
#include "vmm/firecracker/root.h"

namespace sandlot::vmm::firecracker {

// Whether the folder's file system tells written pages from others exactly, zeros included. Nothing
// else says which pages a diff holds. It blocks.
bool hasExactHoles(const fs::path& folder);

// The two files that Firecracker writes a snapshot to. The server makes them and keeps them open,
// so it need not trust what the VMM leaves under their names. Everything blocks.
class SnapshotDraft {
 public:
  SnapshotDraft(Root root, uint64_t memoryBytes);
  SnapshotDraft(const SnapshotDraft&) = delete;
  SnapshotDraft& operator=(const SnapshotDraft&) = delete;
  ~SnapshotDraft();

  // `whole` says that the pages which were not written are zero.
  SavedMemory deliver(const SavedFiles& files, bool whole) const;

 private:
  Fd lend(const char* name, uint64_t size) const;

  Root root_;
  uint64_t memoryBytes_;
  Fd state_;
  Fd memory_;
};

}  // namespace sandlot::vmm::firecracker
