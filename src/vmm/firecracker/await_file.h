#pragma once

#include "base/process.h"

namespace sandlot::vmm::firecracker {

// Waits until the process has made the file. It throws if the process ends or the time runs out.
Task<> awaitFile(fs::path file, std::shared_ptr<Process> process, Duration patience);

}  // namespace sandlot::vmm::firecracker
