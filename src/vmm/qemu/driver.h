#pragma once

#include "vmm/cgroups.h"
#include "vmm/driver.h"
#include "vmm/options.h"

namespace sandlot::vmm::qemu {

// Checks, without starting a guest, that QEMU runs under confinement and is recent enough.
Task<std::unique_ptr<Driver>> makeDriver(Options options, bool kvm, Cgroups cgroups);

}  // namespace sandlot::vmm::qemu
