#pragma once

#include "cli/bench/case.h"

namespace sandlot::cli {

// After the parent has changed 16 MiB of its memory.
BenchCase benchFork;
// After it has written 1 GiB to its disk.
BenchCase benchForkWithDisk;

}  // namespace sandlot::cli
