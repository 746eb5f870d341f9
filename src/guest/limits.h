#pragma once

#include "base/fd.h"

namespace sandlot::guest {

// How the machine is shared between the agent and its users.
struct Limits {
  Fd workload;  // The cgroup of all users' processes.
  uint64_t pids = 0;
  size_t outputBudget = 0;  // For all processes' kept output.
};

// Keeps memory, process ids and the CPU within the agent's reach, whatever its users run.
Limits reserveRoom();

}  // namespace sandlot::guest
