#pragma once

#include "vmm/driver.h"

// QEMU's command line. Snapshots depend on the CPU model and the devices: a change to either needs
// a new Platform::layout, and the old one kept for what was saved with it.
namespace sandlot::vmm::qemu {

// A disk's file, as -blockdev and blockdev-add take it.
std::string blockNode(const std::string& name, const fs::path& path, bool writable);

// QEMU listens on two descriptors that it is given: first the monitor, then the link.
std::vector<std::string> bootArguments(const MachineSpec& spec, const BootSource& source, bool kvm);
std::vector<std::string> restoreArguments(const MachineSpec& spec, bool kvm);

}  // namespace sandlot::vmm::qemu
