#pragma once

#include "cli/commands.h"

namespace sandlot::cli {

// Throws Code::InvalidRequest unless there are two, of which just one is SANDBOX:PATH.
void checkCopyOperands(const std::vector<std::string>& operands);

Task<int> copyFiles(Api api, std::string source, std::string target,
                    std::optional<std::string> user);

}  // namespace sandlot::cli
