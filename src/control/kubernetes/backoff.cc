#include "control/kubernetes/backoff.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace sandlot::control::kubernetes {
namespace {

constexpr Duration kShortestBackoff = 500ms;
constexpr Duration kLongestBackoff = 15s;

}  // namespace

Task<> rest(Duration duration, std::stop_token stop) {
  Signal stopped;
  const std::stop_callback wake(stop, [&] { stopped.notify(); });
  if (!stop.stop_requested()) co_await stopped.wait(after(duration));
}

void Backoff::complain(const Error& error) {
  if (lastCause_ != error.what()) log::warning("cannot {}: {}", action_, error.what());
  lastCause_ = error.what();
}

Task<> Backoff::waitAfter(Error error, std::stop_token stop) {
  if (stop.stop_requested()) co_return;
  complain(error);
  delay_ = std::clamp(2 * delay_, kShortestBackoff, kLongestBackoff);
  // An API server that sheds load says how many seconds to stay away.
  const Duration asked = 1s * parseNumber<uint8_t>(error.detail("retry_after")).value_or(0);
  co_await rest(std::max(delay_, asked), stop);
}

void Backoff::reset() {
  lastCause_.clear();
  delay_ = {};
}

}  // namespace sandlot::control::kubernetes
