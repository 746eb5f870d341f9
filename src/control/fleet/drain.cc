#include "control/fleet/drain.h"

#include <algorithm>

#include "base/log.h"
#include "control/lifecycle/changes.h"
#include "control/lifecycle/runner.h"

namespace sandlot::control {
namespace {

// A failed move pauses its sandbox for a while, so it is not tried again at once.
constexpr Duration kDrainRetry = 5s;
constexpr size_t kMovesAtOnce = 4;

bool needsStowing(const Entry& entry) {
  return !entry.isGone && entry.queue.empty() && isAtRest(entry.record.state) &&
         !entry.record.isStowed();
}

}  // namespace

Task<> Drain::run() {
  while (!self_.report.isStopping) {
    if (self_.mode == store::NodeMode::Draining) co_await moveAllOut();
    co_await attempt(stowAll());
    if (std::exchange(hasFailed_, false)) co_await sleepFor(kDrainRetry);
    co_await bell_.wait(after(kDrainRetry));
  }
}

Task<> Drain::stowAll() {
  for (const auto& entry : runner_.entries()) {
    if (!needsStowing(*entry)) continue;
    const auto lock = co_await entry->changing.lock();
    if (!needsStowing(*entry)) continue;
    const auto failure = co_await attempt(moves_.stow(*entry));
    if (!failure) co_await runner_.saveForSure(entry);
    if (failure) noteFailure(*entry, "is not yet in the object store", *failure);
    if (failure && failure->code() == Code::ServiceUnavailable) throw Error(*failure);
  }
}

Task<> Drain::moveAllOut() {
  const auto lock = co_await moving_.lock();
  std::vector<std::shared_ptr<Entry>> left = runner_.entries();
  // They are taken from the end, and those with a VM have the most to lose.
  std::ranges::partition(left, [](const auto& entry) { return isAtRest(entry->record.state); });
  std::vector<Task<>> movers;
  for (size_t count = 0; count < kMovesAtOnce; ++count) movers.push_back(moveOneByOne(left));
  co_await allOf(std::move(movers));
}

Task<> Drain::moveOneByOne(std::vector<std::shared_ptr<Entry>>& left) {
  while (!left.empty() && (self_.report.isStopping || self_.mode == store::NodeMode::Draining)) {
    const auto entry = std::move(left.back());
    left.pop_back();
    const auto failure = co_await attempt(moves_.moveOut(entry));
    if (!failure) continue;
    noteFailure(*entry, "has not moved", *failure);
    moves_.noteDoubt();
  }
}

void Drain::noteFailure(const Entry& entry, std::string_view what, const Error& error) {
  log::warning("{} {}: {}", entry.record.id, what, error.what());
  hasFailed_ = true;
}

}  // namespace sandlot::control
