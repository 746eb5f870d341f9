#pragma once

#include "cli/bench/case.h"

namespace sandlot::cli {

// The first cell of a new code-interpreter-v1 sandbox, against a Jupyter kernel started there cold.
Task<std::vector<Comparison>> benchInterpreter(const BenchRun& run);

}  // namespace sandlot::cli
