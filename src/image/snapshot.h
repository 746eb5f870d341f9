#pragma once

#include "image/library.h"
#include "image/snapshot_disk.h"
#include "vmm/driver.h"

namespace sandlot::image {

// The blobs that a VM's memory depends on, beside its template's.
struct Foundation {
  std::string memory;   // A base snapshot's. Empty: the pages that no layer holds are zero.
  std::string modules;  // The drive with its kernel's modules.

  // Those of the two that it has.
  std::vector<std::string> blobs() const;
};

// A saved VM, as a folder: its devices with the pages of its memory that differ from a base
// snapshot's, or its disk, or both. It depends on no other snapshot. Everything blocks.
class Snapshot {
 public:
  // Where a driver writes the files of a snapshot in `folder`, and where a DiskCapture does.
  static vmm::SavedFiles filesIn(const fs::path& folder);
  static fs::path diskIn(const fs::path& folder) { return folder / "disk"; }

  // Empty if there is no such folder. Throws if its manifest or its devices are damaged.
  static std::optional<Snapshot> open(const fs::path& folder);

  // As its manifest says, which is not checked. Empty if there is none that can be read.
  static std::optional<Foundation> foundationIn(const fs::path& folder);

  // One with nothing in it yet, in a folder that exists. Add its parts, and then seal it.
  explicit Snapshot(fs::path folder) : folder_(std::move(folder)) {}
  // Takes what a driver has written to the folder. The VM was last saved as, or restored from,
  // `origin` if there is one, which must have been verified; else from the foundation's memory.
  void addMemory(const vmm::Platform& platform, const vmm::SavedMemory& saved,
                 const std::optional<Snapshot>& origin, const Foundation& foundation);
  // Links to the other's.
  void shareMemory(const Snapshot& other);
  void addDisk(SavedDisk disk);
  void seal(Durability durability) const;

  const fs::path& folder() const { return folder_; }
  bool hasMemory() const { return !memory_.empty(); }
  const Foundation& foundation() const { return foundation_; }
  const vmm::Platform& platform() const { return platform_; }
  SavedDisk disk() const;
  // All that it consists of.
  std::vector<fs::path> files() const;
  // The space of the files that it shares with no older snapshot.
  uint64_t addedBytes() const;

  // Throws unless it was saved on this very platform.
  void requirePlatform(const vmm::Platform& platform) const;
  // Reads all of it, and throws if it is damaged.
  void verify() const;

  // Its memory as patches over its base, which a single VM takes sooner than a flattened copy, and
  // shares the rest. Empty if its VMM takes none, or if it has no base or differs much from it.
  std::optional<vmm::SavedFiles> asPatches(const Library& library) const;
  // These two write a whole file, and check nothing.
  vmm::SavedFiles flattenMemory(const Library& library, const fs::path& target) const;
  void flattenDisk(const fs::path& target) const;

 private:
  json::object describe() const;
  std::string checksum() const;
  void read(const json::value& manifest);
  void readFirstFormat(const json::value& manifest);

  fs::path folder_;
  vmm::Platform platform_;
  Foundation foundation_;
  Layers memory_;
  Layers disk_;
};

}  // namespace sandlot::image
