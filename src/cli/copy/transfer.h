#pragma once

#include "cli/copy/progress.h"
#include "cli/copy/remote.h"

namespace sandlot::cli {

// Stands for stdin or stdout.
inline constexpr std::string_view kStandardStream = "-";
inline constexpr size_t kCopyPiece = 128 << 10;

struct Transfer {
  Remote remote;
  std::string remotePath;
  fs::path localPath;
  ProgressBar progress;
};

Task<> copyIn(Transfer& transfer);
Task<> copyOut(Transfer& transfer);

// The name that a copy of `source` gets inside an existing folder. It is empty, and what the source
// holds goes there instead, if the path ends in ".", ".." or the root.
std::string nameOfCopy(std::string_view source);

Error notAFolder(const std::string& target);

}  // namespace sandlot::cli
