#pragma once

#include <stop_token>

#include "base/files.h"

namespace sandlot::cli::backup {

// The data folder must be empty or absent, and a failure leaves it empty. It blocks.
void restore(const fs::path& backup, const fs::path& dataDir, const std::stop_token& stop);

}  // namespace sandlot::cli::backup
