#pragma once

#include <string>

#include "base/fd.h"
#include "base/files.h"

// The read-only drive that holds the kernel's modules, and BusyBox. It comes before the root's
// layers but is not one of them, since overlayfs keeps hard links whole only over a single layer.
// A build's VM has none, so nothing that is done here gets into a template.
namespace sandlot::guest {

bool isModulesDrive(const fs::path& mounted);

// Lets the image load modules and run containers, as far as its own files allow. `disk` is the top
// folder of the writable disk.
void useModulesDrive(const std::string& device, const Fd& disk);

}  // namespace sandlot::guest
