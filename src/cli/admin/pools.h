#pragma once

#include "cli/options.h"

namespace sandlot::cli {

// `sandlot admin pool`.
void declarePoolCommands(Commands& commands);

}  // namespace sandlot::cli
