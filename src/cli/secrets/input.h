#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sandlot::cli {

// From the file, else from standard input, unseen on a terminal. Without what editors and `echo`
// put around it.
std::string readSecretInput(std::string_view what, const std::optional<std::string>& path);

}  // namespace sandlot::cli
