#pragma once

#include "base/async.h"

namespace sandlot::egress {

// Messages that are already queued are taken without a pause, so a loop over a guest's must give
// way to other work now and then.
class Turns {
 public:
  // Call it once for each message.
  Task<> take() {
    if (++taken_ % kMessagesPerTurn == 0) co_await sleepFor(Duration::zero());
  }

 private:
  static constexpr unsigned kMessagesPerTurn = 32;
  unsigned taken_ = 0;
};

}  // namespace sandlot::egress
