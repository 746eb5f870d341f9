#pragma once

#include "cli/options.h"

namespace sandlot::cli {

// `admin backup` and `admin restore`, which work on a standalone server's data folder.
void declareBackupCommands(Commands& commands);

}  // namespace sandlot::cli
