// The part of Sandboxes that reaches a running sandbox, and keeps it running.

#include <fmt/format.h>

#include "control/lifecycle/access.h"
#include "control/lifecycle/deadlines.h"
#include "control/lifecycle/runner.h"
#include "control/sandboxes.h"

namespace sandlot::control {
namespace {

using store::Action;
using store::State;

// Until its create is on record as done, a crash would start it afresh, so nobody may use it.
bool isBeingCreated(const Entry& entry) {
  if (entry.queue.empty()) return false;
  const store::Operation& first = entry.queue.front()->record;
  return first.action == Action::Create && !first.ended();
}

}  // namespace

Task<store::Sandbox> Sandboxes::settled(Caller caller, std::string id) {
  const auto entry = co_await require(caller, id);
  while (!entry->queue.empty()) co_await entry->changed.wait();
  if (entry->isGone) throw store::movedAway(id);
  if (entry->record.state == State::Deleted) throw noSuchSandbox(id);
  co_return entry->record;
}

Task<bool> Sandboxes::keepRunning(Caller caller, std::string id, Duration timeout, bool afresh) {
  const store::Sandbox before = co_await settled(caller, id);
  const auto entry = co_await require(caller, id);
  if (entry->record.state == State::Running && entry->queue.empty()) {
    entry->noteAccess();
    entry->extendDeadline(timeout);
    if (entry->record.expiresAt != before.expiresAt) {
      co_await runner_->save(*entry, Durability::PowerCut);
    }
    co_return false;
  }
  refuseIfShuttingDown();
  const bool dropsMemory = afresh && before.state == State::Suspended;
  if (dropsMemory) {
    json::object condition;
    condition[kIfSuspended] = true;
    co_await runner_->carryOut(entry, Action::Kill, condition);
  }
  const bool boots = dropsMemory || before.state == State::Stopped || before.state == State::Failed;
  const Action action = boots ? Action::Start : Action::Wake;
  json::object arguments;
  arguments[kRunFor] = timeout.count();
  co_await runner_->carryOut(entry, action, arguments);
  co_return true;
}

Task<store::Sandbox> Sandboxes::setTimeout(Caller caller, std::string id, Duration timeout,
                                           store::IdempotencyKey key) {
  const auto entry = co_await require(caller, id);
  store::Sandbox& record = entry->record;
  if (!record.expiry) {
    throw Error(Code::FailedPrecondition,
                "the sandbox has an auto_lifecycle, and so no timeout to set; PATCH that instead");
  }
  if (record.state == State::Failed || record.state == State::Deleting) {
    throw Error(Code::FailedPrecondition,
                fmt::format("the sandbox is {}", store::kStateNames[record.state]));
  }
  const auto repeated = co_await database_.write(
      [&](store::Transaction& transaction) {
        return store::claimKey(transaction, caller.organizationId, key, id);
      },
      Durability::Crash);
  if (repeated) co_return record;
  record.expiry->timeout = timeout;
  record.expiry->isDefault = false;
  record.updatedAt = now();
  if (record.expiresAt) {
    record.expiresAt = now() + timeout;
  } else if (record.expiry->timeoutAfterWake) {
    record.expiry->timeoutAfterWake = timeout;
  }
  runner_->watchDeadline(entry);
  co_await runner_->save(*entry, Durability::PowerCut);
  co_return record;
}

Task<store::Sandbox> Sandboxes::requireReachable(Caller caller, std::string id, Use use) {
  const auto entry = co_await require(caller, id);
  if (!isHeadedForRunning(*entry) && !wakesFor(*entry, use)) {
    throw notRunning(id, entry->record.state);
  }
  entry->noteAccess(use);
  co_return entry->record;
}

Task<Access> Sandboxes::access(Caller caller, std::string id, Deadline deadline, bool mayWake,
                               Use use) {
  const auto entry = co_await require(caller, id);
  const link::Agent agent(endpointOf(entry, node_, use));
  while (entry->record.state != State::Running || isBeingCreated(*entry)) {
    if (entry->isGone) throw store::movedAway(id);
    if (Deadline::clock::now() >= deadline && entry->record.state != State::Running &&
        isHeadedForRunning(*entry)) {
      throw Error(Code::ServiceUnavailable, fmt::format("the sandbox is still {}; try again",
                                                        store::kStateNames[entry->record.state]));
    }
    if (isHeadedForRunning(*entry)) {
      co_await entry->changed.wait(entry->record.state == State::Running ? kNever : deadline);
    } else if (mayWake && wakesFor(*entry, use)) {
      refuseIfShuttingDown();
      co_await runner_->carryOut(entry, Action::Wake);
    } else {
      throw notRunning(id, entry->record.state);
    }
  }
  co_return Access{agent, entry->record};
}

Task<State> Sandboxes::waitWhile(std::string id, State state, Deadline deadline) {
  const auto entry = runner_->find(id);
  if (!entry) co_return State::Deleted;
  while (entry->record.state == state && !entry->isGone && Deadline::clock::now() < deadline) {
    co_await entry->changed.wait(deadline);
  }
  co_return entry->isGone ? State::Migrating : entry->record.state;
}

const store::Sandbox* Sandboxes::findReachable(const std::string& id) const {
  const auto entry = runner_->find(id);
  return entry && (isHeadedForRunning(*entry) || wakesFor(*entry, Use::Command)) ? &entry->record
                                                                                 : nullptr;
}

}  // namespace sandlot::control
