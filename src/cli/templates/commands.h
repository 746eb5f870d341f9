#pragma once

namespace sandlot::cli {

class Commands;

// `sandlot template ...`
void declareTemplateCommands(Commands& commands);
// `sandlot admin system-template ...`
void declareSystemTemplateCommands(Commands& commands);

}  // namespace sandlot::cli
