#pragma once

#include "vmm/cgroups.h"
#include "vmm/driver.h"
#include "vmm/options.h"

namespace sandlot::vmm::firecracker {

// Checks, without starting a guest, that Firecracker is of the right version and, for root, that it
// runs under its jailer. The caller checks for KVM.
Task<std::unique_ptr<Driver>> makeDriver(Options options, Cgroups cgroups, fs::path dataDir);

}  // namespace sandlot::vmm::firecracker
