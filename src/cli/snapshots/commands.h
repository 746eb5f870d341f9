#pragma once

#include "cli/options.h"

namespace sandlot::cli {

// fork, snapshot, checkpoint, rollback, and the family `snapshots`.
void declareSnapshotCommands(Commands& commands);

}  // namespace sandlot::cli
