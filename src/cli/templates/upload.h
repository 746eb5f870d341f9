#pragma once

#include "cli/commands.h"
#include "image/dockerfile/ignore.h"

// Each returns the upload's key, and sends nothing if the server has those bytes already.
namespace sandlot::cli {

Task<std::string> uploadFile(Api api, fs::path file);
// As a tar, in which all belongs to root. Symlinks are kept, and not followed.
Task<std::string> uploadFolder(Api api, fs::path folder, image::IgnoreRules ignored);

}  // namespace sandlot::cli
