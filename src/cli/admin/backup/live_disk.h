#pragma once

#include "base/files.h"

namespace sandlot::cli::backup {

// Copies a disk as it is at one moment, though the VM of `sandboxFolder` may be writing to it. A VM
// that does not let up is held still for the last look. It blocks.
void copyLiveDisk(const fs::path& disk, const fs::path& target, const fs::path& sandboxFolder);

}  // namespace sandlot::cli::backup
