#include "control/lifecycle/runner.h"

#include <fmt/format.h>

#include "base/defer.h"
#include "base/ids.h"
#include "base/log.h"
#include "control/lifecycle/deadlines.h"
#include "control/lifecycle/refusals.h"
#include "control/lifecycle/settings.h"
#include "control/network/policies.h"
#include "control/snapshots/arguments.h"
#include "store/sessions.h"

namespace sandlot::control {
namespace {

using store::Action;
using store::OperationState;
using store::State;

constexpr Duration kSaveRetry = 1s;

void addEvent(store::Operation& operation, std::string type) {
  operation.events.push_back({std::move(type), now()});
}

void setState(Entry& entry, State state) {
  entry.record.state = state;
  entry.record.updatedAt = now();
  entry.changed.notify();
}

// The deadline of a run that has just begun gives way to the one that was asked for.
void applyRunFor(Entry& entry, const store::Operation& operation, bool isNewRun) {
  const auto runFor = getOptional<int64_t>(operation.arguments, kRunFor);
  if (!runFor) return;
  if (isNewRun && entry.record.expiresAt) entry.record.expiresAt = now();
  entry.extendDeadline(Duration(*runFor));
}

bool isObsolete(Entry& entry, const store::Operation& operation) {
  return (operation.arguments.contains(kBecauseExpired) && dueAction(entry) != operation.action) ||
         (operation.arguments.contains(kIfSuspended) && entry.record.state != State::Suspended);
}

void applyStatus(Entry& entry, const node::Status& status) {
  store::Sandbox& record = entry.record;
  const bool hadProcesses = record.state != State::Stopped && record.state != State::Failed;
  const bool hasEnded = status.state == State::Stopped || status.state == State::Failed;
  if (hadProcesses && hasEnded) ++record.boots;
  if (record.state != status.state || !status.reason.empty()) {
    record.reason = status.reason;
    record.message = status.message;
  }
  if (!status.vmm.empty()) record.vmm = status.vmm;
  if (!status.isolation.empty()) record.isolation = status.isolation;
  if (!status.startedFrom.empty()) record.startedFrom = status.startedFrom;
  updateDeadline(record, status.state);
  // A deleted sandbox's row is kept for a while, but not its secrets.
  if (status.state == State::Deleted) {
    record.environment.clear();
    record.network.clear();
  }
  if (record.state != status.state) setState(entry, status.state);
}

// With its template gone, a sandbox would fall back on the default policy, which is the internet.
Task<> requireTemplate(Templates& templates, const store::Sandbox& record) {
  try {
    co_await templates.get(record.organizationId, record.templateName);
  } catch (const Error& error) {
    if (error.code() != Code::NotFound) throw;
    throw Error(Code::FailedPrecondition,
                "the sandbox's template has been deleted, so there is no network policy to "
                "inherit; set one");
  }
}

node::Step stepFor(const store::Operation& operation, node::Step usual) {
  if (operation.arguments.contains(kStayPaused)) return node::Step::RestorePaused;
  const auto restarts = getOptional<bool>(operation.arguments, snapshot_keys::kRestart);
  return restarts.value_or(false) ? node::Step::RollBackAndRun : usual;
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
  const bool known = found != entries_.end() && found->second->record.state != State::Deleted;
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

Task<> Runner::recover() {
  co_await snapshots_.sweep();
  std::vector<store::Sandbox> sandboxes;
  std::vector<store::Operation> unfinished;
  co_await database_.read([&](store::Transaction& transaction) {
    sandboxes = store::undeletedSandboxes(transaction);
    unfinished = store::unfinishedOperations(transaction);
  });
  std::vector<Task<>> recoveries;
  for (store::Sandbox& record : sandboxes) {
    const auto entry = entries_[record.id] = std::make_shared<Entry>();
    entry->record = std::move(record);
    recoveries.push_back(recoverOne(entry));
  }
  co_await allOf(std::move(recoveries));

  for (store::Operation& operation : unfinished) {
    auto& entry = entries_[operation.sandboxId];
    if (!entry) {
      entry = std::make_shared<Entry>();
      entry->record = co_await database_.read([&](store::Transaction& transaction) {
        return store::findSandbox(transaction, operation.sandboxId).value();
      });
    }
    if (operation.state == OperationState::Running) addEvent(operation, "requeued");
    operation.state = OperationState::Queued;
    enqueue(entry, std::move(operation));
  }
  for (const auto& entry : entries()) watchDeadline(entry);
}

Task<> Runner::recoverOne(std::shared_ptr<Entry> entry) {
  const auto lock = co_await entry->changing.lock();
  const State recorded = entry->record.state;
  const node::SandboxSpec spec = co_await specFor(*entry, Action::Update);
  const node::Status status = co_await node_.recover(spec, recorded);
  applyStatus(*entry, status);
  // Accesses are not saved, so the recorded deadline may be too early.
  entry->noteAccess(Use::Command);
  if (recorded != State::Suspended && recorded != State::Stopped && recorded != State::Failed) {
    entry->restartIdleClocks();
  }
  if (status.state != recorded) co_await save(*entry, Durability::Crash, store::Need::Essential);
}

Task<store::Operation> Runner::accept(std::shared_ptr<Entry> entry, Action action,
                                      json::object arguments, store::IdempotencyKey key) {
  ++accepting_;
  const Defer accepted([&] {
    --accepting_;
    accepted_.notify();
  });
  const auto lock = co_await entry->accepting.lock();
  const bool merged = action == Action::Wake && !entry->queue.empty() &&
                      entry->queue.back()->record.action == Action::Wake &&
                      entry->queue.back()->record.arguments == arguments;
  store::Operation operation{.id = newId("op_"),
                             .organizationId = entry->record.organizationId,
                             .sandboxId = entry->record.id,
                             .action = action,
                             .arguments = std::move(arguments),
                             .createdAt = now()};
  addEvent(operation, "created");
  if (merged) operation = entry->queue.back()->record;
  const store::Sandbox sandbox = entry->record;

  const auto record = [&](store::Transaction& transaction) {
    if (const auto id = store::claimKey(transaction, operation.organizationId, key, operation.id)) {
      return store::findOperation(transaction, *id);
    }
    if (sandbox.state == State::Deleted) throw noSuchSandbox(sandbox.id);
    if (action == Action::Create) store::saveSandbox(transaction, sandbox);
    if (!merged) store::saveOperation(transaction, operation);
    return std::optional<store::Operation>();
  };
  const auto need = action == Action::Delete ? store::Need::Essential : store::Need::Ordinary;
  const auto earlier = co_await database_.write(record, Durability::PowerCut, need);
  if (earlier) co_return *earlier;
  if (!merged) enqueue(entry, operation);
  co_return operation;
}

Task<> Runner::carryOut(std::shared_ptr<Entry> entry, Action action, json::object arguments) {
  store::Operation operation = co_await accept(entry, action, std::move(arguments));
  if (const auto live = findLive(operation.id)) {
    while (!live->record.ended()) co_await live->changed.wait();
    operation = live->record;
  } else {
    operation = co_await database_.read([&](store::Transaction& transaction) {
      return store::findOperation(transaction, operation.id).value();
    });
  }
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

Task<> Runner::write(store::Sandbox sandbox, store::Operation operation, Durability durability) {
  co_await database_.write(
      [&](store::Transaction& transaction) {
        store::saveSandbox(transaction, sandbox);
        store::saveOperation(transaction, operation);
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
    co_await run(*entry, *live);
    entry->queue.pop_front();
    live_.erase(live->record.id);
    entry->changed.notify();
  }
  if (entry->record.state == State::Deleted) entries_.erase(entry->record.id);
  watchDeadline(entry);
}

Task<> Runner::run(Entry& entry, LiveOperation& live) {
  const auto lock = co_await entry.changing.lock();
  const Templates::Hold hold = templates_.hold();
  live.record.state = OperationState::Running;
  live.record.startedAt = now();
  addEvent(live.record, "claimed");
  live.changed.notify();

  store::Operation operation = live.record;
  operation.error = co_await attempt(execute(entry, operation));
  if (operation.action == Action::Delete && !operation.error) {
    operation.error = co_await attempt(snapshots_.afterDelete(entry.record));
  }
  if (operation.error) {
    operation.state = OperationState::Failed;
    log::info("{}: {} failed: {}", entry.record.id, store::kActionNames[operation.action],
              operation.error->what());
  } else if (operation.state == OperationState::Running) {
    operation.state = OperationState::Succeeded;
    operation.resultState = entry.record.state;
  }
  addEvent(operation, operation.resultState
                          ? "completed"
                          : std::string(store::kOperationStateNames[operation.state]));
  operation.completedAt = operation.updatedAt();
  co_await finish(entry, live, std::move(operation));
}

Task<> Runner::execute(Entry& entry, store::Operation& operation) {
  store::Sandbox& record = entry.record;
  const State before = record.state;
  if (isObsolete(entry, operation)) {
    operation.state = OperationState::Canceled;
    co_return;
  }
  if (operation.action == Action::Update && before != State::Deleted) {
    co_return co_await update(entry, operation.arguments);
  }
  if (SnapshotSteps::handles(operation.action)) {
    co_return co_await executeOnSnapshots(entry, operation);
  }
  const bool rollsBack = operation.action == Action::Rollback;
  const bool beginsRun = !node::isResident(before) && !record.stateBeforeShutdown;
  if (record.stateBeforeShutdown && !operation.arguments.contains(kBecauseShuttingDown)) {
    record.stateBeforeShutdown.reset();
    // It has been away, not idle.
    entry.restartIdleClocks();
  }
  operation.alreadyCompleted = node::goalOf(operation.action) == before;
  if (operation.alreadyCompleted) {
    updateDeadline(record, before);
    applyRunFor(entry, operation, /*isNewRun=*/false);
    co_return;
  }
  const auto transition = node::transitionFor(operation.action, before);
  if (!transition) throw illegalAction(record.id, operation.action, before);

  std::optional<Error> failure;
  try {
    node::SandboxSpec spec = co_await specFor(entry, operation.action);
    if (rollsBack) spec.snapshot = co_await snapshots_.rollbackTarget(record, operation.arguments);
    setState(entry, transition->during);
    co_await write(record, operation, Durability::Crash);
    co_await node_.perform(stepFor(operation, transition->step), spec);
  } catch (const std::exception&) {
    failure = Error::current();
  }
  const node::Status status = co_await node_.status(record.id);
  if (!failure && status.startedFrom == "boot" && before == State::Suspended) ++record.boots;
  if (rollsBack && (!failure || status.state != before)) {
    ++record.boots;
    ++entry.rollbacks;
  }
  // Compared with where it was, a failed step that changed nothing keeps the earlier reason.
  if (status.state == before) setState(entry, before);
  applyStatus(entry, status);
  if (failure) throw Error(*failure);
  if (beginsRun && record.state == State::Running) record.startedAt = now();
  applyRunFor(entry, operation, beginsRun);
  // Idleness counts from when it began to run.
  if (before != State::Running || record.state != State::Running) entry.noteAccess(Use::Command);
}

Task<> Runner::executeOnSnapshots(Entry& entry, store::Operation& operation) {
  const auto failure = co_await attempt(snapshots_.execute(entry, operation));
  if (!failure) co_return;
  // Its VM may have ended, or failed to resume.
  const node::Status status = co_await node_.status(entry.record.id);
  applyStatus(entry, status);
  throw Error(*failure);
}

Task<> Runner::update(Entry& entry, json::object changes) {
  store::Sandbox& record = entry.record;
  const json::value* network = changes.if_contains(kNetwork);
  if (network != nullptr && network->is_null()) co_await requireTemplate(templates_, record);
  const TemplateDefaults defaults = co_await defaultsFor(record);
  store::Sandbox changed = record;
  applySettings(changed, changes, defaults);
  node::SandboxSpec spec{.id = record.id};
  // This comes first, so that a policy that cannot be put in force changes nothing.
  if (changes.contains(kNetwork)) {
    spec.network = co_await policies_.compile(record.organizationId, changed.network);
  }
  applySettings(record, changes, defaults);
  record.updatedAt = now();
  updateDeadline(record, record.state);
  if (changes.contains(kAutoLifecycle)) entry.restartIdleClocks();
  if (changes.contains(kNetwork)) co_await node_.applyNetwork(spec);
}

// A template that has been deleted has none.
Task<TemplateDefaults> Runner::defaultsFor(const store::Sandbox& record) {
  try {
    const Template found = co_await templates_.get(record.organizationId, record.templateName);
    co_return TemplateDefaults{found.network.value_or(json::object()), found.autoLifecycle};
  } catch (const Error& error) {
    if (error.code() != Code::NotFound) throw;
  }
  co_return TemplateDefaults();
}

Task<> Runner::resolveTemplate(store::Sandbox& record) {
  const bool isSnapshot = co_await snapshots_.startFromSnapshot(record);
  if (isSnapshot) co_return;
  const ResolvedTemplate found =
      co_await templates_.resolveWithDefaults(record.organizationId, record.templateReference);
  record.templateDigest = found.release.digest;
  record.shape = record.requested.over(found.release.shape);
  inheritDefaults(record, {found.network.value_or(json::object()), found.autoLifecycle});
}

Task<node::SandboxSpec> Runner::specFor(Entry& entry, Action action) {
  store::Sandbox& record = entry.record;
  if (action == Action::Create && record.templateDigest.empty()) co_await resolveTemplate(record);
  node::SandboxSpec spec{.id = record.id, .shape = record.shape, .environment = record.environment};
  if (!record.templateDigest.empty()) {
    spec.release = co_await templates_.release(record.templateName, record.templateDigest);
  }
  if (action == Action::Create && record.origin) spec.snapshot = record.origin->snapshotId;
  try {
    spec.network = co_await policies_.compile(record.organizationId, record.network);
  } catch (const Error& error) {
    if (action == Action::Create) throw;
    log::warning("{} has no network: {}", record.id, error.what());
  }
  co_return spec;
}

// The outcome is told only once it is on disk, and later operations wait for that too.
Task<> Runner::finish(Entry& entry, LiveOperation& live, store::Operation ended) {
  while (true) {
    const auto failure = co_await attempt(write(entry.record, ended, Durability::PowerCut));
    if (!failure) break;
    log::error("{} cannot be recorded, and will be tried again: {}", ended.id, failure->what());
    co_await sleepFor(kSaveRetry);
  }
  live.record = std::move(ended);
  live.changed.notify();
}

Task<> Runner::refresh(std::shared_ptr<Entry> entry) {
  const auto lock = co_await entry->changing.lock();
  const node::Status status = co_await node_.status(entry->record.id);
  applyStatus(*entry, status);
  co_await save(*entry, Durability::PowerCut, store::Need::Essential);
}

void Runner::watchDeadline(const std::shared_ptr<Entry>& entry) {
  watchDeadlines(entry, *this, node_);
  snapshots_.watchSchedule(entry);
}

}  // namespace sandlot::control
