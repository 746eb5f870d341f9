#pragma once

#include "image/library.h"
#include "vmm/driver.h"

namespace sandlot::image {

// A saved VM, as a folder: its devices, and the pages of its memory that differ from a base
// snapshot's. The manifest lists those pages, so the folder survives a copy that moves the holes.
// Everything blocks.
class Snapshot {
 public:
  // Where a driver writes the files of a snapshot in `folder`.
  static vmm::SavedFiles filesIn(const fs::path& folder);

  // Completes and syncs the folder that a driver has written to. The VM had been restored from
  // `origin` if there is one, else from the blob `base` unless that is empty.
  static void seal(const fs::path& folder, const vmm::Platform& platform,
                   const vmm::SavedMemory& saved, const std::optional<Snapshot>& origin,
                   const std::string& base);

  // Empty if there is no such folder.
  static std::optional<Snapshot> open(const fs::path& folder);

  // Throws unless it was saved on this very platform.
  void requirePlatform(const vmm::Platform& platform) const;

  // Writes the whole memory to `target`. Throws if it is damaged.
  void flatten(const Library& library, const fs::path& target) const;

 private:
  // Passes the pages on as it reads them. Returns a checksum of them and of the devices.
  std::string checksum(const PieceVisitor& visit) const;
  void verify(const PieceVisitor& visit) const;

  fs::path folder_;
  vmm::Platform platform_;
  std::string base_;  // Empty: the pages that are not listed are zero.
  uint64_t memoryBytes_ = 0;
  Extents extents_;
  std::string checksum_;
};

// Whether the error is of a snapshot that is damaged or from another platform, so that trying again
// is of no use.
bool isUnusable(const Error& error);

}  // namespace sandlot::image
