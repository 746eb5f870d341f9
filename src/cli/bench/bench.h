#pragma once

#include <set>

#include "base/async.h"
#include "cli/settings.h"

namespace sandlot::cli {

struct BenchOptions {
  int rounds = 10;
  int scalePercent = 100;       // Of the usual counts and sizes.
  std::set<std::string> cases;  // Empty: all but the longest.
  std::string postgresUrl;      // Where the fleet case may make schemas.
  std::string envd;             // The path of E2B's agent, for the case of that name.

  // Throws unless there is such a case.
  void select(const std::string& name);
};

std::string benchCaseNames();
Task<int> bench(Settings settings, BenchOptions options, bool asJson);

}  // namespace sandlot::cli
