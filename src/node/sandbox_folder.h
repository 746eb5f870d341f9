#pragma once

#include "image/snapshot.h"

namespace sandlot::node {

// One sandbox's files. Each change of meaning is a single rename, so after a crash the folder alone
// says where the sandbox stands. Everything but the paths blocks.
//
//   disk        the writable disk
//   snapshot/   its memory, only while that matches the disk: the sandbox is suspended
//   origin/     the snapshot that its VM was restored from, which the next one builds on
//   base.json   the base snapshot that its first VM was restored from
class SandboxFolder {
 public:
  explicit SandboxFolder(fs::path path) : path_(std::move(path)) {}

  const fs::path& path() const { return path_; }
  fs::path disk() const { return path_ / "disk"; }
  fs::path snapshot() const { return path_ / "snapshot"; }
  fs::path draft() const { return path_ / "draft"; }
  fs::path flatMemory() const { return path_ / "memory.flat"; }

  // Makes the folder, with a copy of the base snapshot's disk.
  void create(const fs::path& baseDisk, const std::string& baseMemoryBlob) const;
  void syncDisk() const;
  bool isSuspended() const { return fs::exists(snapshot()); }

  void beginSnapshot() const;
  // From here on the sandbox is suspended, and its VM must not run again.
  void commitSnapshot(const vmm::Platform& platform, const vmm::SavedMemory& saved) const;
  // Call it before the disk changes, by a restored VM or by a boot.
  void retireSnapshot() const;
  // Removes what only a VM or a step in progress has use for.
  void tidy(bool hasVm) const;
  void remove() const;

 private:
  fs::path origin() const { return path_ / "origin"; }

  fs::path path_;
};

}  // namespace sandlot::node
