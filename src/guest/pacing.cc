#include "guest/pacing.h"

#include <sched.h>

#include <optional>

#include "guest/loop.h"

namespace sandlot::guest {
namespace {

constexpr Duration kPacingTime = 100ms;

std::optional<Timer> pacingEnd;

void setPolicy(int policy) {
  const sched_param none{};
  sched_setscheduler(0, policy | SCHED_RESET_ON_FORK, &none);
}

}  // namespace

void letWritersRun() {
  if (pacingEnd) return;
  pacingEnd.emplace(kPacingTime, takePrecedence);
  setPolicy(SCHED_BATCH);
}

void takePrecedence() {
  if (!pacingEnd) return;
  pacingEnd.reset();
  setPolicy(SCHED_OTHER);
}

}  // namespace sandlot::guest
