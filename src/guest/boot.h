#pragma once

#include <string>
#include <string_view>

#include "base/fd.h"

namespace sandlot::guest {

// Takes the machine from the initramfs to the sandbox's root. Returns the top folder of the
// writable disk, which has no path from there.
Fd boot();

// Empty if the kernel was not given it.
std::string kernelArgument(std::string_view name);

// Mounts on a folder, which is made if it is missing.
void mountOn(const std::string& folder, const char* type, unsigned long flags,
             const std::string& options = {}, const char* source = nullptr);

}  // namespace sandlot::guest
