#pragma once

#include "cli/options.h"

namespace sandlot::cli {

// `admin migrate-schema` and `admin move-to-fleet`, which need no running server.
void declareMigrationCommands(Commands& commands);

}  // namespace sandlot::cli
