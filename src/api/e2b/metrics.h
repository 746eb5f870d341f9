#pragma once

#include "control/sandboxes.h"

namespace sandlot::api::e2b {

struct Sample {
  Time askedAt;
  Time readAt;
  link::Usage usage;
  double cpuPercent = 0;
};

// At most a second old. It joins the sandbox's series.
Task<Sample> currentSample(control::Access access);

}  // namespace sandlot::api::e2b
