#pragma once

#include <string>

#include "base/log.h"
#include "base/time.h"

namespace sandlot::node {

// The steps of a build that are not the plan's: getting an origin, and all after the last step.
inline constexpr std::string_view kBaseStep = "base";
inline constexpr std::string_view kFinalStep = "finalize";

struct BuildLogEntry {
  Time time;
  log::Level level = log::Level::Info;
  std::string step;     // image::Step::id, kBaseStep or kFinalStep.
  std::string message;  // One line of valid UTF-8.
};

}  // namespace sandlot::node
