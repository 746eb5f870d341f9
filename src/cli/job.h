#pragma once

#include "base/async.h"

namespace sandlot::cli {

// From now on SIGINT, SIGTERM and SIGHUP end a Job's wait instead of the program.
void catchStopSignals();

// A task that the user may stop waiting for. It goes on regardless, so it must own what it uses.
class Job {
 public:
  explicit Job(Task<> task);

  // Returns 0 when the task has ended or the deadline has passed, or else the number of the signal
  // that came first. Rethrows the task's failure.
  Task<int> wait(Deadline deadline = kNever);
  bool hasEnded() const;

  struct State;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace sandlot::cli
