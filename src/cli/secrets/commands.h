#pragma once

namespace sandlot::cli {

class Commands;

// `sandlot secret set`, `ls` and `rm`.
void declareSecretCommands(Commands& commands);

}  // namespace sandlot::cli
