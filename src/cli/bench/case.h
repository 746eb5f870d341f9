#pragma once

#include "base/async.h"
#include "cli/settings.h"

namespace sandlot::cli {

// One row of the report. Its ratio is of the two medians. Without a baseline it is a plain figure.
struct Comparison {
  std::string key;    // In the JSON report.
  std::string title;  // "fork to first output / create to first output"
  std::string unit;
  std::vector<double> measured;
  std::vector<double> baseline;
  std::string note;  // What a reader must know about the method.
};

using Comparisons = std::vector<Comparison>;

// One side's go in one round.
struct Turn {
  bool isMeasured = false;  // Otherwise it is the baseline's.
  bool counts = false;      // The first round only fills the caches.

  void record(Comparison& row, double value) const {
    if (counts) (isMeasured ? row.measured : row.baseline).push_back(value);
  }
};

// Who goes first alternates.
std::vector<Turn> turnsOf(int rounds);

struct BenchRun {
  Settings settings;
  fs::path folder;  // Empty, and the case's own.
  int rounds = 0;
  int scalePercent = 100;
  std::string postgresUrl;
  fs::path envd;
  bool interrupted = false;

  // A case's usual count or size, as this run has it.
  int scaled(int usual) const { return std::max(1, usual * scalePercent / 100); }

  // A case calls one of these between its rounds.
  void stopIfInterrupted() const {
    if (interrupted) throw Error(Code::ServiceUnavailable, "the benchmark was interrupted");
  }
  // Lets the work that one side left in the background end before the other is timed.
  Task<> settle() const;
  // The same where that may be the start of a spare VMM, which follows each restore.
  Task<> awaitSpare() const;
};

// A case interleaves the two sides of each row, checks every output, and leaves no process behind.
using BenchCase = Task<Comparisons>(const BenchRun&);

inline double millisecondsSince(Deadline start) { return (Deadline::clock::now() - start) / 1.0ms; }

}  // namespace sandlot::cli
