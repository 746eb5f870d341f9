#pragma once

#include "cli/options.h"

namespace sandlot::cli {

// `sandlot admin login`, `logout`, `whoami`, `org`, `user`, `key`, `quota` and `audit`.
void declareTenancyCommands(Commands& commands);

}  // namespace sandlot::cli
