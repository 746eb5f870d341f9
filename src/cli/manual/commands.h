#pragma once

#include "cli/options.h"

namespace sandlot::cli {

// `completion` and `manual`, and the hidden commands that shells and `./dev docs` call.
void declareManualCommands(Commands& commands);

}  // namespace sandlot::cli
