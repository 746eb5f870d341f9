#pragma once

#include "cli/options.h"

namespace sandlot::cli {

void declareNodeCommands(Commands& commands);

}  // namespace sandlot::cli
