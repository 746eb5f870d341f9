#pragma once

#include <sys/types.h>

#include "base/sparse.h"

namespace sandlot::vmm::qemu {

// The addresses of the pages that a process has made its own in a private mapping. Copying these
// costs what changed, where QEMU's migration would walk all of the guest's memory. It blocks.
Extents privatePages(pid_t pid, Extent mapping);

// Writes a process's pages to `target`, each at its distance from the address `start`, and returns
// what it wrote there. The guest must be stopped. It blocks.
Extents copyPages(pid_t pid, uint64_t start, const Extents& pages, const Fd& target,
                  bool skipZeros);

}  // namespace sandlot::vmm::qemu
