#include "vmm/firecracker/snapshot_draft.h"

#include <unistd.h>

#include "vmm/firecracker/requests.h"

namespace sandlot::vmm::firecracker {
namespace {

// A state of 32 vCPUs has less than a twentieth of this.
constexpr uint64_t kStateLimit = 16 * kMib;

Extents copyWithoutZeros(const Fd& from, const Extents& extents, const Fd& to) {
  Extents copied;
  readExtents(from, extents, skippingZeros([&](uint64_t offset, std::string_view bytes) {
                to.writeAt(offset, bytes);
                append(copied, {offset, bytes.size()});
              }));
  return copied;
}

}  // namespace

bool hasExactHoles(const fs::path& folder) {
  const fs::path path = folder / "holes";
  const Fd file = createSparseFile(path, 4 * kMib);
  unlink(path.c_str());
  // Two pages with a gap that larger blocks would fill, and zeros that compression would drop.
  const Extents written{{kPageSize, kPageSize}, {3 * kPageSize, kPageSize}, {kMib, 32 * kPageSize}};
  for (const Extent& extent : written) {
    file.writeAt(extent.offset, std::string(extent.length, extent == written[0] ? 'x' : '\0'));
  }
  file.sync();
  return dataExtents(file) == written;
}

SnapshotDraft::SnapshotDraft(Root root, uint64_t memoryBytes)
    : root_(std::move(root)),
      memoryBytes_(memoryBytes),
      state_(lend(names::kSavedState, 0)),
      memory_(lend(names::kSavedMemory, memoryBytes)) {}

SnapshotDraft::~SnapshotDraft() {
  for (const char* name : {names::kSavedState, names::kSavedMemory}) {
    unlink((root_.path() / name).c_str());
    unlink((root_.base() / name).c_str());
  }
}

SavedMemory SnapshotDraft::deliver(const SavedFiles& files, bool whole) const {
  const uint64_t stateBytes = state_.size();
  if (stateBytes == 0 || stateBytes > kStateLimit || memory_.size() != memoryBytes_) {
    throw Error(Code::Internal, "Firecracker wrote a snapshot of the wrong size");
  }
  // A copy, which the VMM cannot enlarge later.
  copyExtents(state_, createSparseFile(files.state, stateBytes), {{0, stateBytes}});

  const Extents written =
      subtract(dataExtents(memory_), {{memoryBytes_, UINT64_MAX - memoryBytes_}});
  if (whole) {
    return {copyWithoutZeros(memory_, written, createSparseFile(files.memory, memoryBytes_)), true};
  }
  const fs::path diff = root_.base() / names::kSavedMemory;
  root_.takeBack(diff, names::kSavedMemory);
  fs::rename(diff, files.memory);
  return {written, false};
}

Fd SnapshotDraft::lend(const char* name, uint64_t size) const {
  Fd file = createSparseFile(root_.base() / name, size);
  root_.lendToWrite(root_.base() / name, name);
  return file;
}

}  // namespace sandlot::vmm::firecracker
