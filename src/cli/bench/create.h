#pragma once

#include "cli/bench/case.h"

namespace sandlot::cli {

// A create, and an idle sandbox's memory, beside a bare VM's.
BenchCase benchCreate;

}  // namespace sandlot::cli
