#pragma once

#include <set>
#include <string>

#include "base/async.h"
#include "base/files.h"

namespace sandlot::cli::backup {

// What one copy of the records speaks of.
struct Inventory {
  size_t schema = 0;
  size_t releases = 0;
  std::set<std::string> layers;
  std::set<std::string> snapshots;
  std::set<std::string> sandboxes;  // Those that have files to keep.
  std::set<std::string> withVm;     // Some of those.
};

// A copy of the records, beside hard links to the files that they name, so that a running server
// can remove none of those. It is laid out like the data folder. Only sandboxes' disks can change.
class Stage {
 public:
  // `folder` is empty, and on the data folder's file system.
  Stage(fs::path dataDir, fs::path folder)
      : dataDir_(std::move(dataDir)), folder_(std::move(folder)) {}

  Task<Inventory> fill();
  // Whether it has the sandbox's memory, and the sandbox has been suspended ever since. It blocks.
  bool isStillSuspended(const std::string& sandboxId) const;

 private:
  Task<Inventory> copyRecords();
  // Returns the names of what was not there.
  std::set<std::string> linkFiles(const Inventory& inventory);
  bool linkSandbox(const fs::path& name);
  bool linkSnapshot(const fs::path& name);
  void linkFolder(const fs::path& name) const;
  bool link(const fs::path& name) const;

  fs::path dataDir_;
  fs::path folder_;
  std::set<std::string> foundations_;  // The blobs that the linked snapshots depend on.
};

}  // namespace sandlot::cli::backup
