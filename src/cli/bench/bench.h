#pragma once

#include <set>

#include "base/async.h"
#include "cli/settings.h"

namespace sandlot::cli {

struct BenchOptions {
  int rounds = 10;
  std::set<std::string> cases;  // Empty: all but the longest.
  std::string postgresUrl;      // Where the fleet case may make schemas.

  // Throws unless there is such a case.
  void select(const std::string& name);
};

std::string benchCaseNames();
Task<int> bench(Settings settings, BenchOptions options, bool asJson);

}  // namespace sandlot::cli
