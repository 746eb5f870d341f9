#pragma once

#include <map>
#include <set>

#include "image/snapshot_layers.h"

namespace sandlot::image {

// A snapshot's disk.
struct SavedDisk {
  Layers layers;
  // A hash of each piece that is not zeros, by which a later capture finds what has changed. Empty
  // with reflinks, where the file system shares what has not.
  std::string hashes;
};

// A disk as one layer at `target`, with no copy. Nothing may write to it while that is in use. It
// blocks.
SavedDisk linkDisk(const fs::path& disk, const fs::path& target);

// Copies a disk that a VM is writing to. The work is done while the VM runs, and is looked over in
// its pause only if the VM has written since. Everything blocks.
class DiskCapture {
 public:
  // Only what differs from `basis` is stored. That may be any disk, or empty.
  DiskCapture(const fs::path& disk, fs::path target, SavedDisk basis);

  // Whether the disk may have been written to since the last catchUp() began.
  bool isBehind() const;
  // The copy is exact if the VM is paused throughout, or if it is then not behind.
  void catchUp();
  SavedDisk finish();

 private:
  void watchForWrites();
  void copyDifferences();
  void take(uint64_t offset, std::string_view piece);

  Fd disk_;
  fs::path targetPath_;
  Fd target_;
  Layers basis_;
  Fd writes_;
  bool watching_ = false;
  bool reflinked_ = false;
  std::map<uint64_t, uint64_t> hashes_;  // By offset.
  std::set<uint64_t> taken_;
};

}  // namespace sandlot::image
