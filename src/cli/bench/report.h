#pragma once

#include "cli/bench/case.h"
#include "vmm/driver.h"

namespace sandlot::cli {

json::object reportAsJson(const vmm::Platform& platform, const BenchRun& run,
                          const Comparisons& rows);
std::string reportAsText(const vmm::Platform& platform, const BenchRun& run,
                         const Comparisons& rows);

}  // namespace sandlot::cli
