#pragma once

#include <cstdint>

#include "base/time.h"

namespace sandlot::control {

struct BuildOptions {
  int64_t concurrent = 4;      // Further builds wait their turn.
  Duration timeout = 1h;       // For one build, from its turn on.
  int64_t diskMib = 32768;     // What the steps of one stage may write.
  int64_t uploadsMib = 16384;  // For each tenant.
  int64_t cacheMib = 65536;    // Cached steps and pulled images, of all tenants.
};

}  // namespace sandlot::control
