#pragma once

#include "node/guest.h"
#include "node/sandbox_folder.h"
#include "node/snapshots/request.h"

namespace sandlot::node {

// The taking of one snapshot, in three parts, of which only the second needs the VM paused. A
// sandbox without a VM has no second part.
class Capture {
 public:
  // The snapshot is put together in `draft`. `basis` is the folder of the request's.
  Capture(SandboxFolder source, fs::path draft, SnapshotRequest request, fs::path basis)
      : source_(std::move(source)),
        draft_(std::move(draft)),
        request_(std::move(request)),
        basis_(std::move(basis)) {}

  // Has the guest write its dirty pages to its disk. Null if it does not run.
  using Flush = std::function<Task<>()>;

  Task<> begin(Flush flush);
  // Optional, after begin(): copies the memory of a VM that runs, so that the pause need not.
  Task<> copyAhead(Guest& guest);
  // The caller resumes it.
  Task<> pauseAndSave(Guest& guest);
  // `machine` is null if there was no second part. Returns the bytes that the snapshot added.
  Task<uint64_t> finish(vmm::Machine* machine);

 private:
  image::SavedDisk usableBasis() const;

  SandboxFolder source_;
  fs::path draft_;
  SnapshotRequest request_;
  fs::path basis_;
  std::optional<image::DiskCapture> disk_;
  bool hasBasisForMemory_ = false;
  vmm::SavedMemory saved_;
};

// Saves a paused VM into the folder's draft: only what has changed, unless that has no basis.
Task<vmm::SavedMemory> saveMemory(vmm::Machine& machine, const SandboxFolder& folder,
                                  bool hasBasis);

}  // namespace sandlot::node
