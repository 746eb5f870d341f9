#include "control/fleet/moves.h"

#include <algorithm>

#include "base/defer.h"
#include "base/ids.h"
#include "base/log.h"
#include "control/lifecycle/changes.h"
#include "control/lifecycle/runner.h"
#include "control/snapshots/reference.h"
#include "store/placements.h"

namespace sandlot::control {
namespace {

using store::Action;
using store::State;

// An operation's argument: the nodes that have passed it on.
constexpr std::string_view kRefusedBy = "refused_by";

}  // namespace

Task<> Moves::stow(Entry& entry) {
  store::Sandbox& record = entry.record;
  if (record.isStowed()) co_return;
  node::SandboxSpec spec = co_await runner_.specFor(entry, Action::Update);
  spec.archive = newId(kSnapshotIdPrefix);
  const auto failure = co_await attempt(node_.stow(spec));
  const bool hasNoFiles =
      failure && failure->code() == Code::NotFound && record.state != State::Suspended;
  if (failure && !hasNoFiles) throw Error(*failure);
  noteArchive(record, hasNoFiles ? "" : spec.archive, record.state);
}

void Moves::noteArchive(store::Sandbox& record, std::string id, State state) {
  record.archive = {std::move(id), state == State::Suspended ? self_.report.platform : "", now(),
                    true};
}

Task<> Moves::stowUnchanged(Entry& entry) {
  entry.record.archive->isCurrent = true;
  const node::SandboxSpec spec{.id = entry.record.id, .archive = entry.record.archive->id};
  // All that a failure costs is that the files stay out of the node's cache.
  if (!spec.archive.empty()) co_await attempt(node_.stow(spec));
}

Task<> Moves::unstow(Entry& entry, bool dropsMemory) {
  node::SandboxSpec spec = co_await runner_.specFor(entry, Action::Update);
  spec.archive = entry.record.archive->id;
  if (spec.archive.empty()) {
    co_await node_.recover(spec, entry.record.state);
  } else {
    const State state = dropsMemory ? State::Stopped : entry.record.state;
    co_await node_.unstow(spec, state);
  }
}

Task<> Moves::passOnIfUnfit(Entry& entry, store::Operation& operation) {
  const bool isFit = self_.takesSandboxes() && fits(node_.report(), demandToRun(entry.record));
  if (isFit) co_return;
  co_await passOn(entry, operation);
  const std::string platform = demandToRun(entry.record).platform;
  if (platform.empty() || platform == self_.report.platform) co_return;
  // Here a start would give up memory that another node may yet restore.
  const auto nodes = co_await fleet_.nodes();
  if (std::ranges::any_of(*nodes, [&](const store::Node& other) {
        return other.report.platform == platform && other.mode != store::NodeMode::Terminated;
      })) {
    throw Error(Code::CapacityUnavailable,
                fmt::format("no node with {} has room for the sandbox just now; try again, or "
                            "`stop` and `start` it to boot from its files",
                            platform));
  }
}

Task<> Moves::passOn(Entry& entry, store::Operation& operation) {
  store::Sandbox& record = entry.record;
  // A fork's snapshot is on this node alone.
  const bool isNew = record.state == State::Creating && !(record.origin && record.origin->isFork);
  if (!isNew && !isAtRest(record.state)) co_return;
  Demand demand = demandToRun(record);
  if (record.state == State::Suspended && !record.isStowed())
    demand.platform = self_.report.platform;
  demand.mayUsePool = isNew && !record.origin;
  demand.refusedBy = getOptional<std::set<std::string>>(operation.arguments, kRefusedBy)
                         .value_or(std::set<std::string>());
  demand.refusedBy.insert(self_.id);
  try {
    const auto heir = co_await fleet_.place(demand);
    if (!heir) co_return;
    if (!isNew) co_await stow(entry);
    store::Operation queued = operation;
    queued.arguments[kRefusedBy] = json::value_from(demand.refusedBy);
    co_await handOver(record, queued, heir->id);
  } catch (const Error& error) {
    if (store::isMovedAway(error)) throw;
    log::warning("{} was not passed on: {}", record.id, error.what());
    co_return;
  }
  throw store::movedAway(record.id);
}

Task<> Moves::moveOut(std::shared_ptr<Entry> entry) {
  store::Sandbox& record = entry->record;
  if (entry->isGone || std::exchange(entry->isLeaving, true)) co_return;
  const Defer settle([&] {
    entry->isLeaving = false;
    entry->changed.notify();
  });
  // Operations that were on their way in go first, and no others get in.
  co_await entry->accepting.lock();
  while (!entry->queue.empty()) co_await entry->changed.wait();
  if (entry->isGone || record.state == State::Deleted) co_return;

  const bool hasVm = node::isResident(record.state);
  Demand demand = hasVm ? demandToRun(record) : demandToHold(record);
  if (hasVm) demand.platform = self_.report.platform;
  demand.refusedBy = {self_.id};
  auto heir = co_await fleet_.place(demand);
  if (!heir && !hasVm) {
    // It moves again when it wakes, if a node of its own kind is up by then.
    demand.platform.clear();
    heir = co_await fleet_.place(demand);
  }
  if (!heir) co_return;
  const auto failure = co_await attempt(suspendAndHandOver(entry, heir->id));
  if (!failure || store::isMovedAway(*failure)) co_return runner_.giveUp(entry);
  if (node::isResident(record.state)) record.stateBeforeShutdown.reset();
  throw Error(*failure);
}

Task<> Moves::suspendAndHandOver(std::shared_ptr<Entry> entry, std::string nodeId) {
  store::Sandbox& record = entry->record;
  if (node::isResident(record.state)) {
    record.stateBeforeShutdown = record.state;
    json::object arguments;
    arguments[kBecauseShuttingDown] = true;
    co_await runner_.carryOut(entry, Action::Suspend, arguments);
  }
  const auto lock = co_await entry->changing.lock();
  if (!isAtRest(record.state)) throw Error(Code::Conflict, "it has been started again");
  co_await stow(*entry);
  co_await handOver(record, std::nullopt, nodeId);
}

Task<> Moves::handOver(store::Sandbox record, std::optional<store::Operation> operation,
                       std::string nodeId) {
  co_await database_.write([&](store::Transaction& transaction) {
    store::saveSandbox(transaction, record);
    if (operation) store::saveOperation(transaction, *operation);
    store::moveSandbox(transaction, record, nodeId);
  });
  log::info("{} goes to {}", record.id, nodeId);
}

}  // namespace sandlot::control
