#pragma once

#include <sys/types.h>

#include "base/sparse.h"

namespace sandlot::vmm::qemu {

// Writes the pages that a process has made its own in a private mapping to `target`, each at its
// offset in the mapping, and returns them. The cost follows what changed, where QEMU's migration
// would walk all of the guest's memory. The guest must be stopped. It blocks.
Extents copyChangedPages(pid_t pid, Extent mapping, const Fd& target, bool skipZeros);

}  // namespace sandlot::vmm::qemu
