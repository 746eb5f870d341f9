#include "control/lifecycle/runner.h"

#include "base/defer.h"
#include "base/log.h"
#include "base/metrics.h"
#include "control/fleet/moves.h"
#include "control/lifecycle/changes.h"
#include "control/lifecycle/deadlines.h"
#include "control/lifecycle/refusals.h"
#include "control/tenancy/quotas.h"
#include "store/placements.h"
#include "store/sessions.h"

namespace sandlot::control {
namespace {

using store::Action;
using store::OperationState;
using store::State;

constexpr Duration kSaveRetry = 1s;

metrics::Histogram operationDurations("sandlot_operation_duration_seconds",
                                      "From the acceptance of an operation to its end.");

void endMove(Entry& entry, const std::optional<Error>& failure) {
  const bool mayPass = failure && (failure->code() == Code::ServiceUnavailable ||
                                   failure->code() == Code::CapacityUnavailable);
  if (mayPass && entry.record.state == State::Suspended) return;
  entry.record.stateBeforeShutdown.reset();
  entry.restartIdleClocks();
  updateDeadline(entry.record, entry.record.state);
}

void countEnded(const store::Operation& operation) {
  operationDurations.observe(
      {{"action", std::string(store::kActionNames[operation.action])},
       {"result", std::string(store::kOperationStateNames[operation.state])}},
      (*operation.completedAt - operation.createdAt) / 1.0s);
}

}  // namespace

Runner::Runner(store::Database& database, node::Node& node, Templates& templates,
               NetworkPolicies& policies)
    : database_(database), node_(node), templates_(templates), policies_(policies) {
  node_.onEnded([this](const std::string& id) {
    if (const auto entry = find(id)) spawn(refresh(entry));
  });
}

std::shared_ptr<Entry> Runner::find(const std::string& sandboxId) const {
  const auto found = entries_.find(sandboxId);
  const bool known = found != entries_.end() && found->second->record.state != State::Deleted &&
                     !found->second->isGone;
  return known ? found->second : nullptr;
}

std::vector<std::shared_ptr<Entry>> Runner::entries() const {
  std::vector<std::shared_ptr<Entry>> all;
  for (const auto& [id, entry] : entries_) all.push_back(entry);
  return all;
}

std::shared_ptr<LiveOperation> Runner::findLive(const std::string& operationId) const {
  const auto found = live_.find(operationId);
  return found != live_.end() ? found->second : nullptr;
}

Task<store::Operation> Runner::accept(std::shared_ptr<Entry> entry, Action action,
                                      json::object arguments, store::IdempotencyKey key) {
  while (entry->isLeaving && !arguments.contains(kBecauseShuttingDown)) {
    co_await entry->changed.wait();
  }
  ++accepting_;
  const Defer accepted([&] {
    --accepting_;
    accepted_.notify();
  });
  const auto lock = co_await entry->accepting.lock();
  const bool merged = action == Action::Wake && !entry->queue.empty() &&
                      entry->queue.back()->record.action == Action::Wake &&
                      entry->queue.back()->record.arguments == arguments;
  store::Operation operation = newOperation(entry->record, action, std::move(arguments));
  if (merged) operation = entry->queue.back()->record;
  const store::Sandbox sandbox = entry->record;

  const auto record = [&](store::Transaction& transaction) {
    if (const auto id = store::claimKey(transaction, operation.organizationId, key, operation.id)) {
      return store::findOperation(transaction, *id);
    }
    if (sandbox.state == State::Deleted) throw noSuchSandbox(sandbox.id);
    if (action == Action::Create) {
      admitToQuota(transaction, sandbox);
      store::saveSandbox(transaction, sandbox);
    } else if (moves_ != nullptr) {
      store::requireEpoch(transaction, sandbox);
    }
    if (!merged) store::saveOperation(transaction, operation);
    return std::optional<store::Operation>();
  };
  const auto need = action == Action::Delete ? store::Need::Essential : store::Need::Ordinary;
  std::optional<store::Operation> earlier;
  try {
    earlier = co_await database_.write(record, Durability::PowerCut, need);
  } catch (const Error& error) {
    if (moves_ != nullptr && error.code() == Code::ServiceUnavailable) moves_->noteDoubt();
    throw;
  }
  if (earlier) co_return *earlier;
  if (!merged && !entry->isGone) enqueue(entry, operation);
  co_return operation;
}

Task<> Runner::carryOut(std::shared_ptr<Entry> entry, Action action, json::object arguments) {
  store::Operation operation = co_await accept(entry, action, std::move(arguments));
  if (const auto live = findLive(operation.id)) {
    while (!live->record.ended() && !live->isGone) co_await live->changed.wait();
    operation = live->record;
  } else {
    operation = co_await database_.read([&](store::Transaction& transaction) {
      return store::findOperation(transaction, operation.id).value();
    });
  }
  if (!operation.ended()) throw store::movedAway(operation.sandboxId);
  if (operation.error) throw Error(*operation.error);
}

Task<> Runner::awaitAccepts() {
  while (accepting_ > 0) co_await accepted_.wait();
}

Task<> Runner::save(Entry& entry, Durability durability, store::Need need) {
  const store::Sandbox sandbox = entry.record;
  co_await database_.write(
      [&](store::Transaction& transaction) { store::saveSandbox(transaction, sandbox); },
      durability, need);
}

Task<> Runner::saveForSure(std::shared_ptr<Entry> entry) {
  const std::function<Task<>()> saveIt = [&] {
    return save(*entry, Durability::PowerCut, store::Need::Essential);
  };
  co_await recordForSure(entry, entry->record.id, saveIt);
}

Task<bool> Runner::recordForSure(std::shared_ptr<Entry> entry, std::string what,
                                 const std::function<Task<>()>& record) {
  while (true) {
    const auto failure = co_await attempt(record());
    if (!failure) co_return true;
    if (store::isMovedAway(*failure)) break;
    log::error("{} cannot be recorded, and will be tried again: {}", what, failure->what());
    co_await sleepFor(kSaveRetry);
  }
  giveUp(entry);
  co_return false;
}

Task<> Runner::write(store::Sandbox sandbox, store::Operation operation, Durability durability,
                     bool startsVm) {
  co_await database_.write(
      [&](store::Transaction& transaction) {
        if (startsVm) admitToQuota(transaction, sandbox);
        store::saveSandbox(transaction, sandbox);
        store::saveOperation(transaction, operation);
        if (moves_ != nullptr) transaction.announce(store::kOperationsChannel, operation.id);
        // Their commands and environments may hold secrets.
        if (sandbox.state == State::Deleted) store::deleteSessions(transaction, sandbox.id);
      },
      durability, store::Need::Essential);
}

void Runner::enqueue(const std::shared_ptr<Entry>& entry, store::Operation operation) {
  const auto live = live_[operation.id] = std::make_shared<LiveOperation>();
  live->record = std::move(operation);
  entries_[entry->record.id] = entry;
  entry->queue.push_back(live);
  entry->changed.notify();
  if (entry->queue.size() == 1) spawn(drain(entry));
}

Task<> Runner::drain(std::shared_ptr<Entry> entry) {
  while (!entry->queue.empty()) {
    const auto live = entry->queue.front();
    if (!entry->isGone) co_await run(entry, *live);
    live->isGone = !live->record.ended();
    live->changed.notify();
    entry->queue.pop_front();
    live_.erase(live->record.id);
    entry->changed.notify();
  }
  if (entry->record.state == State::Deleted && !entry->isGone) entries_.erase(entry->record.id);
  watchDeadline(entry);
  if (moves_ != nullptr) moves_->noteChange();
}

Task<> Runner::run(std::shared_ptr<Entry> entry, LiveOperation& live) {
  const auto lock = co_await entry->changing.lock();
  if (entry->isGone) co_return;
  const Templates::Hold hold = templates_.hold();
  live.record.state = OperationState::Running;
  live.record.startedAt = now();
  addEvent(live.record, "claimed");
  live.changed.notify();

  store::Operation operation = live.record;
  operation.error = co_await attempt(execute(*entry, operation));
  if (operation.action == Action::Delete && !operation.error) {
    operation.error = co_await attempt(snapshots_.afterDelete(entry->record));
  }
  if (operation.error && store::isMovedAway(*operation.error)) co_return giveUp(entry);
  if (operation.error) {
    log::info("{}: {} failed: {}", entry->record.id, store::kActionNames[operation.action],
              operation.error->what());
  }
  if (operation.arguments.contains(kEndsMove)) endMove(*entry, operation.error);
  conclude(operation, entry->record.state);
  co_await finish(entry, live, std::move(operation));
}

// The outcome is told only once it is on disk, and later operations wait for that too.
Task<> Runner::finish(std::shared_ptr<Entry> entry, LiveOperation& live, store::Operation ended) {
  const std::function<Task<>()> writeBoth = [&] {
    return write(entry->record, ended, Durability::PowerCut);
  };
  const bool isRecorded = co_await recordForSure(entry, ended.id, writeBoth);
  if (!isRecorded) co_return;
  countEnded(ended);
  live.record = std::move(ended);
  live.changed.notify();
}

void Runner::watchDeadline(const std::shared_ptr<Entry>& entry) {
  watchDeadlines(entry, *this, node_);
  snapshots_.watchSchedule(entry);
}

}  // namespace sandlot::control
