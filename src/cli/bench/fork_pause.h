#pragma once

#include "cli/bench/case.h"

namespace sandlot::cli {

// For each round, runs `script` in a new VM and then times its pause twice: for a fork's snapshot,
// and for a dump of all its memory. No API shows these, so it drives the node's own code.
Task<Comparison> timePauses(const BenchRun& run, std::string script, int rounds);

}  // namespace sandlot::cli
