#include "control/lifecycle/deadlines.h"

#include "control/lifecycle/access.h"
#include "control/lifecycle/idle_policy.h"
#include "control/lifecycle/runner.h"
#include "link/host/agent.h"

namespace sandlot::control {
namespace {

using store::Action;
using store::State;
using Activity = IdlePolicy::Activity;

constexpr Duration kRetry = 1min;
constexpr Duration kLongestSampleGap = 30s;
constexpr Duration kSamplePatience = 10s;
constexpr double kBusyShare = 0.1;  // Of one CPU.

// Whether the deadline of a sandbox that has no VM stays. One that was set is not undone by the
// server's own suspend, and a sandbox that was to be deleted is not kept for having crashed.
bool keepsDeadline(const store::Sandbox& record, State state) {
  if (!record.expiry || record.expiry->renewedByAccess) return false;
  if (state == State::Suspended) return record.stateBeforeShutdown.has_value();
  return state != State::Deleted && !record.reason.empty() &&
         record.expiry->action == Action::Delete;
}

// Whether the stage is still ahead of a sandbox in that state.
bool applies(const IdlePolicy::Stage& stage, State state) {
  return node::goalOf(stage.action) != state && node::transitionFor(stage.action, state) &&
         (state != State::Failed || stage.action == Action::Delete);
}

Time timeOf(const IdlePolicy::Stage& stage, const Entry& entry) {
  const store::Sandbox& record = entry.record;
  if (stage.activity == Activity::Command) return record.commandedAt + stage.idleFor;
  Time active = record.accessedAt;
  if (stage.activity == Activity::Guest && entry.guestBusyAt > active) {
    active += std::min<Duration>(entry.guestBusyAt - active,
                                 stage.longestExtension.value_or(Duration::max()));
  }
  return active + stage.idleFor;
}

std::optional<Time> nextDeadline(const Entry& entry, const IdlePolicy& policy) {
  std::optional<Time> next = entry.record.expiresAt;
  if (entry.record.stateBeforeShutdown) return next;
  for (const IdlePolicy::Stage& stage : policy.stages) {
    if (!applies(stage, entry.record.state)) continue;
    const Time time = timeOf(stage, entry);
    next = std::min(next.value_or(time), time);
  }
  return next;
}

// Tells from the guest's use of its CPUs when it was last busy.
class GuestWatch {
 public:
  // Null unless a stage depends on it.
  static std::optional<Duration> gapFor(const Entry& entry, const IdlePolicy& policy) {
    std::optional<Duration> gap;
    for (const IdlePolicy::Stage& stage : policy.stages) {
      if (stage.activity != Activity::Guest || entry.record.state != State::Running) continue;
      gap = std::min(gap.value_or(kLongestSampleGap), stage.idleFor / 2);
    }
    return gap;
  }

  Time sampledAt() const { return sampledAt_; }

  Task<> sample(Entry& entry, node::Node& node) {
    const Duration span = now() - sampledAt_;
    sampledAt_ = now();
    const link::Agent agent(unnoticedEndpointOf(entry.record.id, node), kSamplePatience);
    const link::Usage usage = co_await agent.usage();
    const auto before = std::exchange(busyMicroseconds_, usage.cpuMicroseconds);
    if (before && usage.cpuMicroseconds > *before &&
        Duration(usage.cpuMicroseconds - *before) > span * kBusyShare) {
      entry.guestBusyAt = now();
    }
  }

 private:
  Time sampledAt_;
  std::optional<uint64_t> busyMicroseconds_;
};

Task<> watch(std::shared_ptr<Entry> entry, Runner& runner, node::Node& node) {
  GuestWatch guest;
  Time notBefore;
  while (true) {
    const IdlePolicy policy = IdlePolicy::fromJson(entry->record.autoLifecycle);
    const auto action = dueAction(*entry);
    auto next = nextDeadline(*entry, policy);
    if (!next || entry->isGone) break;
    const auto gap = GuestWatch::gapFor(*entry, policy);
    if (!entry->queue.empty()) {
      co_await entry->changed.wait();
    } else if (gap && guest.sampledAt() + *gap <= now()) {
      co_await attempt(guest.sample(*entry, node));
    } else if (action && notBefore <= now()) {
      json::object arguments;
      arguments[kBecauseExpired] = true;
      const auto failure = co_await attempt(runner.carryOut(entry, *action, arguments));
      if (failure) notBefore = now() + kRetry;
    } else {
      next = std::max(*next, notBefore);
      if (gap) next = std::min(*next, guest.sampledAt() + *gap);
      co_await entry->changed.wait(after(*next - now()));
    }
  }
  entry->timed = false;
}

}  // namespace

std::optional<Action> dueAction(Entry& entry) {
  entry.noteOngoingUse();
  const store::Sandbox& record = entry.record;
  if (record.expiresAt && *record.expiresAt <= now()) return record.expiry->action;
  // A sandbox that the server suspended in order to stop has not been idle, only away.
  if (record.stateBeforeShutdown) return std::nullopt;
  std::optional<Action> due;
  for (const IdlePolicy::Stage& stage : IdlePolicy::fromJson(record.autoLifecycle).stages) {
    if (applies(stage, record.state) && timeOf(stage, entry) <= now()) due = stage.action;
  }
  return due;
}

void watchDeadlines(const std::shared_ptr<Entry>& entry, Runner& runner, node::Node& node) {
  entry->changed.notify();
  const bool hasAny = entry->record.expiresAt || !entry->record.autoLifecycle.empty();
  if (hasAny && !std::exchange(entry->timed, true)) spawn(watch(entry, runner, node));
}

void updateDeadline(store::Sandbox& record, State state) {
  if (!node::isResident(state)) {
    if (!keepsDeadline(record, state)) record.expiresAt.reset();
  } else if (record.expiry && !record.expiresAt) {
    const store::Expiry& expiry = *record.expiry;
    const bool isFirstRun = record.state == State::Creating;
    record.expiresAt =
        now() + (isFirstRun ? expiry.timeout : expiry.timeoutAfterWake.value_or(expiry.timeout));
  }
}

}  // namespace sandlot::control
