#pragma once

#include "image/snapshot.h"

namespace sandlot::node {

// One sandbox's files. Each change of meaning is a single rename, so after a crash the folder alone
// says where the sandbox stands. Everything but the paths blocks.
//
//   disk        the writable disk
//   snapshot/   its memory, only while that matches the disk: the sandbox is suspended
//   origin/     its VM's memory when that was last saved or restored, which the next save builds on
//   base.json   the blobs that its VM started on; the memory's only until there is an origin
//   draft/      a save under way, for which the VM may have been paused
//   staged/     the disk and memory that are about to take the place of its own
//   archive.json, transit/   in a fleet: see ArchiveMark; an archive on its way out or in
class SandboxFolder {
 public:
  explicit SandboxFolder(fs::path path) : path_(std::move(path)) {}

  const fs::path& path() const { return path_; }
  std::string id() const { return path_.filename(); }
  fs::path disk() const { return path_ / "disk"; }
  fs::path snapshot() const { return path_ / "snapshot"; }
  fs::path draft() const { return path_ / "draft"; }
  fs::path flatMemory() const { return path_ / "memory.flat"; }
  fs::path archiveMark() const { return path_ / "archive.json"; }
  fs::path transit() const { return path_ / "transit"; }

  // Makes the folder, with a copy of the base snapshot's disk.
  void create(const fs::path& baseDisk, const image::Foundation& foundation) const;
  void setFoundation(const image::Foundation& foundation) const;
  void syncDisk() const;
  // Throws if a newer version has written here.
  void requireKnownFormat() const;
  bool isSuspended() const { return fs::exists(snapshot()); }

  void beginDraft() const;
  // Whether a save may leave out the pages that have not changed. A damaged origin is dropped.
  bool checkBasis() const;
  image::Snapshot sealDraft(const vmm::Platform& platform, const vmm::SavedMemory& saved,
                            Durability durability) const;
  // For a live VM whose base was found damaged and removed: its next save must be whole.
  void forgetLostBase(const image::Library& library) const;
  // Takes the sealed draft. From here on the sandbox is suspended, and its VM must not run again.
  void commitSnapshot() const;
  // For a VM that runs on.
  void commitOrigin(const vmm::Platform& platform, const vmm::SavedMemory& saved) const;
  // Its snapshot if it is suspended, and otherwise its origin.
  image::Snapshot savedMemory() const;
  // Call it before the disk changes, by a restored VM or by a boot. After a failure the sandbox is
  // still suspended, unless the rename could not be undone either.
  void retireSnapshot() const;

  // Copies a snapshot in, and changes nothing yet.
  void stage(const image::Snapshot& source, bool withMemory, Durability durability) const;
  // There must be no VM. Staged memory leaves it suspended, or else becomes the origin.
  void commitStaged(bool suspended) const;
  void discardStaged() const { removeQuietly(staged()); }

  std::vector<std::string> blobsInUse() const;
  // Removes what only a VM or a step in progress has use for.
  void tidy(bool hasVm) const;
  // Its disk and its memory.
  void removeContents() const;
  void remove() const;
  // Makes a removal outlast a power cut.
  void syncRemoval() const { syncPath(path_.parent_path()); }

 private:
  fs::path origin() const { return path_ / "origin"; }
  fs::path staged() const { return path_ / "staged"; }
  image::Foundation foundation() const;
  void dropOrigin() const;

  fs::path path_;
};

}  // namespace sandlot::node
