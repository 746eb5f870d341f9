// What the runner does when an operation's turn has come.

#include "base/defer.h"
#include "base/ids.h"
#include "base/log.h"
#include "control/fleet/moves.h"
#include "control/lifecycle/changes.h"
#include "control/lifecycle/deadlines.h"
#include "control/lifecycle/refusals.h"
#include "control/lifecycle/runner.h"
#include "control/lifecycle/settings.h"
#include "control/network/policies.h"
#include "control/snapshots/arguments.h"
#include "control/snapshots/reference.h"

namespace sandlot::control {
namespace {

using store::Action;
using store::OperationState;
using store::State;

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

bool startsVm(node::Step step) {
  using enum node::Step;
  return step == Create || step == Restore || step == RestorePaused || step == RestoreOrBoot ||
         step == Boot || step == RollBackAndRun;
}

}  // namespace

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
  const bool isAsked = !operation.arguments.contains(kBecauseShuttingDown) &&
                       !operation.arguments.contains(kEndsMove);
  const bool beginsRun = !node::isResident(before) && !record.stateBeforeShutdown;
  if (record.stateBeforeShutdown && isAsked) {
    record.stateBeforeShutdown.reset();
    // It has been away, not idle.
    entry.restartIdleClocks();
  }
  operation.alreadyCompleted = node::goalOf(operation.action) == before;
  if (operation.alreadyCompleted) {
    updateDeadline(record, before);
    applyRunFor(entry, operation, /*isNewRun=*/false);
    // A crash may have come between the two halves of a suspend.
    if (moves_ != nullptr && before == State::Suspended) co_await moves_->stow(entry);
    co_return;
  }
  const auto transition = node::transitionFor(operation.action, before);
  if (!transition) throw illegalAction(record.id, operation.action, before);

  co_await takeStep(entry, operation, stepFor(operation, transition->step), transition->during);
  if (beginsRun && record.state == State::Running) record.startedAt = now();
  applyRunFor(entry, operation, beginsRun);
  // Idleness counts from when it began to run.
  if (before != State::Running || record.state != State::Running) entry.noteAccess(Use::Command);
}

Task<> Runner::takeStep(Entry& entry, store::Operation& operation, node::Step step, State during) {
  store::Sandbox& record = entry.record;
  const State before = record.state;
  const bool rollsBack = operation.action == Action::Rollback;
  const bool wasStowed = record.isStowed();
  if (wasStowed && startsVm(step)) co_await moves_->passOnIfUnfit(entry, operation);
  const bool dropsMemory = step == node::Step::Stop || step == node::Step::Kill;
  if (wasStowed && step != node::Step::Delete) co_await moves_->unstow(entry, dropsMemory);

  record.changesWithoutVm = !node::isResident(before) && !startsVm(step);
  const Defer changed([&] { record.changesWithoutVm = false; });
  std::optional<Error> failure;
  bool hasBegun = false;
  node::SandboxSpec spec;
  try {
    spec = co_await specFor(entry, operation.action);
    if (rollsBack) spec.snapshot = co_await snapshots_.rollbackTarget(record, operation.arguments);
    if (moves_ != nullptr && step == node::Step::Suspend) spec.archive = newId(kSnapshotIdPrefix);
    setState(entry, during);
    // Once this is on record no other node can take the sandbox, and until then no VM starts.
    if (wasStowed) record.archive->isCurrent = false;
    co_await write(record, operation, Durability::Crash, startsVm(step));
    hasBegun = true;
    co_await node_.perform(step, spec);
  } catch (const std::exception&) {
    failure = Error::current();
  }
  if (failure && store::isMovedAway(*failure)) throw Error(*failure);
  node::Status status = co_await node_.status(record.id);
  const bool lacksRoom = failure && startsVm(step) && failure->code() == Code::CapacityUnavailable;
  const bool keptItsFiles =
      failure && !rollsBack && status.state == before && (lacksRoom || before == State::Suspended);
  if (wasStowed && (!hasBegun || keptItsFiles)) {
    co_await moves_->stowUnchanged(entry);
    status = {.state = before};
  }
  if (!failure && !spec.archive.empty())
    moves_->noteArchive(record, spec.archive, State::Suspended);
  if (!failure && status.startedFrom == "boot" && before == State::Suspended) ++record.boots;
  if (rollsBack && (!failure || status.state != before)) {
    ++record.boots;
    ++entry.rollbacks;
  }
  // Compared with where it was, a failed step that changed nothing keeps the earlier reason.
  if (status.state == before) setState(entry, before);
  if (moves_ != nullptr && lacksRoom) co_await moves_->passOn(entry, operation);
  applyStatus(entry, status);
  if (failure) throw Error(*failure);
}

Task<> Runner::executeOnSnapshots(Entry& entry, store::Operation& operation) {
  const bool onlySchedules =
      operation.action == Action::EnableSnapshots || operation.action == Action::DisableSnapshots;
  const bool unstows = entry.record.isStowed() && !onlySchedules;
  if (unstows) co_await moves_->unstow(entry);
  const auto failure = co_await attempt(snapshots_.execute(entry, operation));
  if (unstows) co_await moves_->stowUnchanged(entry);
  if (!failure) co_return;
  // Its VM may have ended, or failed to resume.
  const node::Status status = co_await node_.status(entry.record.id);
  if (!entry.record.isStowed()) applyStatus(entry, status);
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

}  // namespace sandlot::control
