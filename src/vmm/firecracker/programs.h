#pragma once

#include "base/files.h"
#include "vmm/options.h"

// Finding Firecracker and its jailer. Everything blocks, and throws with the remedy.
namespace sandlot::vmm::firecracker {

// The API and the snapshot format change between minor versions.
inline constexpr std::string_view kSupportedVersion = "1.16";

fs::path findFirecracker(const Options& options);
fs::path findJailer(const Options& options, const fs::path& firecracker);

}  // namespace sandlot::vmm::firecracker
