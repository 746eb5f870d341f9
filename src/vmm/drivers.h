#pragma once

#include "vmm/cgroups.h"
#include "vmm/driver.h"
#include "vmm/options.h"

namespace sandlot::vmm {

struct Choice {
  std::unique_ptr<Driver> driver;
  std::string reason;  // Why this one and not a better one.
};

// The best driver that the options allow and this host can run. Otherwise it throws, with the
// remedy. It starts no guest. Machines' folders will be in `dataDir`, which need not exist yet.
Task<Choice> chooseDriver(Options options, Cgroups cgroups, fs::path dataDir);

// The VM that an earlier server left running in spec.folder, whichever driver that used. If it has
// ended, this cleans up after it and returns null.
Task<std::unique_ptr<Machine>> adoptMachine(MachineSpec spec);

}  // namespace sandlot::vmm
