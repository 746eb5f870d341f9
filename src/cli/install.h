#pragma once

#include "base/async.h"
#include "cli/settings.h"

namespace sandlot::cli {

inline constexpr const char* kFirecrackerReleases =
    "https://github.com/firecracker-microvm/firecracker/releases/download";

// Puts the pinned release's firecracker and jailer where a server with these settings finds them.
Task<int> installFirecracker(Settings settings, std::string releasesUrl);

}  // namespace sandlot::cli
