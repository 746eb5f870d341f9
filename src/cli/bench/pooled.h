#pragma once

#include "cli/bench/case.h"

namespace sandlot::cli {

// A create from a warm pool, beside one from the base snapshot and beside the command alone.
BenchCase benchPooled;

}  // namespace sandlot::cli
