#pragma once

#include "cli/bench/case.h"

namespace sandlot::cli {

// What a create and a page of the list cost a gateway, in a large fleet against a small one.
Task<std::vector<Comparison>> benchFleet(const BenchRun& run);

}  // namespace sandlot::cli
