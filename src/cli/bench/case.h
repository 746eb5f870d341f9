#pragma once

#include "base/async.h"
#include "cli/settings.h"

namespace sandlot::cli {

// One row of the report. Its ratio is of the two medians.
struct Comparison {
  std::string key;    // In the JSON report.
  std::string title;  // "fork to first output / create to first output"
  std::string unit;
  std::vector<double> measured;
  std::vector<double> baseline;
};

struct BenchRun {
  Settings settings;
  fs::path folder;  // Empty, and the case's own.
  int rounds = 0;
  std::string postgresUrl;
  bool interrupted = false;

  // A case calls this between its rounds.
  void stopIfInterrupted() const {
    if (interrupted) throw Error(Code::ServiceUnavailable, "the benchmark was interrupted");
  }
};

// A case interleaves the two sides of each row, checks every output, and leaves no process behind.
using BenchCase = Task<std::vector<Comparison>>(const BenchRun&);

inline double millisecondsSince(Deadline start) { return (Deadline::clock::now() - start) / 1.0ms; }

}  // namespace sandlot::cli
