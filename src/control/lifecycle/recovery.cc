// How the runner takes sandboxes up, at a start or from another node, and lets go of them.

#include <algorithm>

#include "base/log.h"
#include "control/fleet/moves.h"
#include "control/lifecycle/changes.h"
#include "control/lifecycle/deadlines.h"
#include "control/lifecycle/runner.h"

namespace sandlot::control {

using store::Action;
using store::State;

Task<> Runner::recover() {
  co_await snapshots_.sweep();
  // A node of a fleet takes up its own when it joins.
  if (moves_ != nullptr) co_return;
  std::vector<store::Sandbox> sandboxes;
  std::vector<store::Operation> unfinished;
  co_await database_.read([&](store::Transaction& transaction) {
    sandboxes = store::undeletedSandboxes(transaction);
    unfinished = store::unfinishedOperations(transaction);
  });
  co_await takeUp(std::move(sandboxes), std::move(unfinished));
}

Task<> Runner::takeUp(std::vector<store::Sandbox> sandboxes,
                      std::vector<store::Operation> unfinished) {
  // Any that runs here now may have ended by the time that the others are queued.
  std::erase_if(unfinished, [&](const store::Operation& operation) {
    const auto entry = find(operation.sandboxId);
    return entry && live_.contains(operation.id);
  });
  std::vector<std::shared_ptr<Entry>> arrivals;
  std::vector<Task<>> recoveries;
  for (store::Sandbox& record : sandboxes) {
    const auto entry = arrivals.emplace_back(std::make_shared<Entry>());
    entry->record = std::move(record);
    recoveries.push_back(recoverOne(entry));
  }
  co_await allOf(std::move(recoveries));
  for (const auto& entry : arrivals) entries_[entry->record.id] = entry;
  for (store::Operation& operation : unfinished) co_await queueUnfinished(std::move(operation));
  for (const auto& entry : arrivals) {
    co_await bringBack(entry);
    watchDeadline(entry);
    // Its VM may have ended while it was not yet known.
    if (node::isResident(entry->record.state)) spawn(refresh(entry));
  }
}

Task<> Runner::recoverOne(std::shared_ptr<Entry> entry) {
  store::Sandbox& record = entry->record;
  if (const auto earlier = entries_.find(record.id); earlier != entries_.end()) {
    co_await forget(earlier->second);
  }
  const State recorded = record.state;
  // Neither has anything here that counts.
  if (record.isStowed() || (recorded == State::Creating && record.templateDigest.empty()))
    co_return;
  const node::SandboxSpec spec = co_await specFor(*entry, Action::Update);
  const node::Status status = co_await node_.recover(spec, recorded);
  applyStatus(*entry, status);
  // Accesses are not saved, so the recorded deadline may be too early.
  entry->noteAccess(Use::Command);
  if (!isAtRest(recorded)) entry->restartIdleClocks();
  if (status.state == recorded) co_return;
  // Its next operation saves it too.
  const auto failure = co_await attempt(save(*entry, Durability::Crash, store::Need::Essential));
  if (failure) log::warning("{}: its state was not recorded: {}", record.id, failure->what());
}

Task<> Runner::queueUnfinished(store::Operation operation) {
  const auto known = entries_.find(operation.sandboxId);
  auto entry = known != entries_.end() ? known->second : nullptr;
  if (!entry) {
    entry = std::make_shared<Entry>();
    entry->record = co_await database_.read([&](store::Transaction& transaction) {
      return store::findSandbox(transaction, operation.sandboxId).value();
    });
    if (entry->record.state != State::Deleted) co_return;
  }
  if (entry->isGone || live_.contains(operation.id)) co_return;
  if (operation.state == store::OperationState::Running) addEvent(operation, "requeued");
  operation.state = store::OperationState::Queued;
  enqueue(entry, std::move(operation));
}

Task<> Runner::bringBack(std::shared_ptr<Entry> entry) {
  const auto before = entry->record.stateBeforeShutdown;
  const auto restores = [](const auto& live) { return live->record.action == Action::Restore; };
  // Its deadline may have passed while no server had it.
  if (!before || dueAction(*entry) || std::ranges::any_of(entry->queue, restores)) co_return;
  json::object arguments;
  if (before == State::Paused) arguments[kStayPaused] = true;
  if (moves_ != nullptr) arguments[kEndsMove] = true;
  try {
    co_await accept(entry, Action::Restore, arguments);
  } catch (const Error& error) {
    log::warning("{} stays suspended: {}", entry->record.id, error.what());
  }
}

Task<> Runner::refresh(std::shared_ptr<Entry> entry) {
  const auto lock = co_await entry->changing.lock();
  const State before = entry->record.state;
  if (entry->isGone || !node::isResident(before)) co_return;
  const node::Status status = co_await node_.status(entry->record.id);
  if (status.state == before) co_return;
  applyStatus(*entry, status);
  co_await saveForSure(entry);
  if (moves_ != nullptr) moves_->noteChange();
}

void Runner::giveUp(const std::shared_ptr<Entry>& entry) {
  if (std::exchange(entry->isGone, true)) return;
  moves_->noteGone(entry->record);
  entry->changed.notify();
  spawn(forget(entry));
}

Task<> Runner::forget(std::shared_ptr<Entry> entry) {
  giveUp(entry);
  while (!entry->queue.empty()) co_await entry->changed.wait();
  const auto lock = co_await entry->changing.lock();
  const std::string& id = entry->record.id;
  const auto known = entries_.find(id);
  if (known == entries_.end() || known->second != entry) co_return;
  const auto failure = co_await attempt(node_.discard(id));
  if (failure)
    log::error("{} is another node's, and was not removed here: {}", id, failure->what());
  entries_.erase(id);
  moves_->noteChange();
}

}  // namespace sandlot::control
