#pragma once

#include "cli/options.h"

namespace sandlot::cli {

// `sandlot supervise`.
void declareSupervise(Commands& commands);

}  // namespace sandlot::cli
