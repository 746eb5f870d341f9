#pragma once

#include "base/async.h"

namespace sandlot {

// Runs an action at a deadline, unless it is destroyed first. The action usually closes whatever
// its owner is waiting on.
class Watchdog {
 public:
  Watchdog(Deadline deadline, std::function<void()> action);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  bool fired() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace sandlot
