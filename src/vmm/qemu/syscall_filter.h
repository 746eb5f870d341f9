#pragma once

#include <linux/filter.h>

#include <vector>

#include "base/async.h"
#include "base/fd.h"

namespace sandlot::vmm::qemu {

// A seccomp filter beneath QEMU's own. It takes away sockets, other processes and changes to files'
// attributes, and it solves one problem of QEMU's.
//
// QEMU 7.2 opens a memory file for writing even to map it privately, and the file is shared by
// every clone. So the filter hands that one open() to the server, which answers with a read-only
// descriptor. Unlike a sealed memfd, the pages stay reclaimable and shared across restarts.
class SyscallFilter {
 public:
  SyscallFilter();

  // For Launch::confine. Sends the server its end of the filter through `channel`.
  const char* install(int channel) const;

 private:
  std::vector<sock_filter> program_;
};

// Waits for QEMU to open its memory file, and gives it `memory`. Does nothing if QEMU ends first.
Task<> supplyMemory(Fd filter, Fd memory);

}  // namespace sandlot::vmm::qemu
