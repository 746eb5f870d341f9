#pragma once

#include <stop_token>

#include "base/async.h"
#include "base/files.h"

namespace sandlot::cli::backup {

struct Summary {
  uint64_t bytes = 0;
  size_t sandboxes = 0;
  size_t withoutMemory = 0;  // Those of the sandboxes that had a VM.
  size_t snapshots = 0;
  size_t releases = 0;
};

// A server may be running on the data folder. `file` must not exist, and appears only when whole.
Task<Summary> write(fs::path dataDir, fs::path file, std::stop_token stop);

}  // namespace sandlot::cli::backup
