#include "node/sandbox_folder.h"

#include "base/defer.h"

namespace sandlot::node {
namespace {

constexpr int kBaseFormat = 1;

}  // namespace

void SandboxFolder::create(const fs::path& baseDisk, const std::string& baseMemoryBlob) const {
  makePrivateFolder(path_);
  cloneFile(baseDisk, disk());
  writeDocument(path_ / "base.json", kBaseFormat, {{"memory", baseMemoryBlob}}, Durability::Crash);
}

void SandboxFolder::syncDisk() const {
  syncPath(disk());
  syncPath(path_);
  syncPath(path_.parent_path());
}

void SandboxFolder::beginSnapshot() const {
  fs::remove_all(draft());
  fs::create_directory(draft());
}

void SandboxFolder::commitSnapshot(const vmm::Platform& platform,
                                   const vmm::SavedMemory& saved) const {
  std::optional<image::Snapshot> previous;
  std::string base;
  if (!saved.whole) previous = image::Snapshot::open(origin());
  if (!saved.whole && !previous) {
    base = getText(readDocument(path_ / "base.json", kBaseFormat).value(), "memory");
  }
  image::Snapshot::seal(draft(), platform, saved, previous, base);
  syncDisk();
  fs::rename(draft(), snapshot());
  // After a failure the VM runs on, and a snapshot left here would no longer match its disk.
  Defer undo([&] { rename(snapshot().c_str(), draft().c_str()); });
  syncPath(path_);
  undo.dismiss();
}

void SandboxFolder::retireSnapshot() const {
  if (!isSuspended()) return;
  fs::remove_all(origin());
  // Should the origin go missing, the next snapshot must fail and not fall back on the base.
  fs::remove(path_ / "base.json");
  commitRename(snapshot(), origin());
}

void SandboxFolder::tidy(bool hasVm) const {
  removeQuietly(draft());
  removeQuietly(flatMemory());
  if (!hasVm) removeQuietly(origin());
}

void SandboxFolder::remove() const {
  if (fs::remove_all(path_) > 0) syncPath(path_.parent_path());
}

}  // namespace sandlot::node
