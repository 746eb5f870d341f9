#pragma once

#include "cli/bench/runner.h"

namespace sandlot::cli {

// One side of a comparison: a way to get VMs and run commands in them.
class Subject {
 public:
  virtual ~Subject() = default;

  // Does what is not timed for the next `count` VMs.
  virtual Task<> prepare(int count) = 0;
  virtual Task<Runner> create() = 0;
  // The processes that its VMs cost the host.
  virtual std::vector<pid_t> processes() = 0;
  virtual Task<> deleteAll() = 0;
};

struct Subjects {
  Subject& served;
  Subject& bare;

  Subject& of(Turn turn) const { return turn.isMeasured ? served : bare; }
};

// Has `measure` fill in the row, with a server as one side and bare VMs as the other.
using Measure = std::function<Task<>(const BenchRun&, Subjects, Comparison&)>;
Task<Comparisons> compareWithBare(const BenchRun& run, Comparison row, Measure measure);

}  // namespace sandlot::cli
