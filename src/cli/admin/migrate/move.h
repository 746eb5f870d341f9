#pragma once

#include "base/async.h"
#include "cli/settings.h"

namespace sandlot::cli {

// Copies the standalone installation in `settings.dataDir` to the fleet that the settings name. The
// files go first, and then all records in one transaction, so a failed try leaves the fleet empty.
Task<int> moveToFleet(Settings settings);

}  // namespace sandlot::cli
