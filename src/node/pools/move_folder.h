#pragma once

#include <memory>

#include "base/files.h"

namespace sandlot::node {

// Moves a folder that a VMM and its driver know by its path, replacing `target`. The old path stays
// good, as a link, until the result is dropped. It blocks.
std::shared_ptr<void> moveFolderInUse(const fs::path& folder, const fs::path& target);

}  // namespace sandlot::node
