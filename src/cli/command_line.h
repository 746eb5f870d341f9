#pragma once

#include <string>
#include <vector>

namespace sandlot::cli {

// Takes the arguments after the program's name, and returns the exit code.
int runCommandLine(std::vector<std::string> arguments);

}  // namespace sandlot::cli
