#pragma once

#include "base/async.h"

namespace sandlot {

// Wakes one task. Unlike a Signal's, a wake-up is not lost if it comes while that task is busy.
class Bell {
 public:
  void ring() {
    hasRung_ = true;
    signal_.notify();
  }

  // False if the deadline came first.
  Task<bool> wait(Deadline deadline) {
    if (!hasRung_) co_await signal_.wait(deadline);
    co_return std::exchange(hasRung_, false);
  }

 private:
  bool hasRung_ = false;
  Signal signal_;
};

}  // namespace sandlot
