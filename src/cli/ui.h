#pragma once

#include "cli/options.h"

namespace sandlot::cli {

void declareUiCommand(Commands& commands);

}  // namespace sandlot::cli
