#pragma once

#include "cli/bench/case.h"

namespace sandlot::cli {

// A template's build with nothing changed, beside its first build.
BenchCase benchRebuild;

}  // namespace sandlot::cli
