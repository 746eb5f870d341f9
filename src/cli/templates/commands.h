#pragma once

namespace sandlot::cli {

class Commands;

// `sandlot template ...`
void declareTemplateCommands(Commands& commands);

}  // namespace sandlot::cli
