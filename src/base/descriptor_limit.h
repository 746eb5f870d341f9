#pragma once

#include <sys/resource.h>

namespace sandlot {

// Lets this process open as many files as it may ask for.
inline void raiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace sandlot
