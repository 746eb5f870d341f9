#include "control/snapshots/steps.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/ids.h"
#include "base/log.h"
#include "base/text.h"
#include "control/lifecycle/refusals.h"
#include "control/lifecycle/runner.h"
#include "control/network/policies.h"
#include "control/snapshots/arguments.h"
#include "control/snapshots/reference.h"
#include "control/snapshots/snapshots.h"
#include "node/snapshots/request.h"

namespace sandlot::control {
namespace {

using namespace snapshot_keys;
using store::Action;
using store::State;
using store::Tier;

constexpr size_t kSnapshotsPerOrganization = 10000;

store::SnapshotFilter ownSnapshots(const store::Sandbox& record, std::vector<Tier> tiers) {
  return {
      .organizationId = record.organizationId, .tiers = std::move(tiers), .sandboxId = record.id};
}

std::string describe(const vmm::Shape& shape) {
  return fmt::format("{} vCPU, {} MiB of memory and {} MiB of disk", shape.vcpus, shape.memoryMib,
                     shape.diskMib);
}

// A disk alone boots with any CPUs and memory.
void requireFit(const store::Snapshot& snapshot, const vmm::Shape& shape) {
  if (snapshot.hasMemory ? shape == snapshot.shape : shape.diskMib == snapshot.shape.diskMib)
    return;
  throw Error(Code::FailedPrecondition,
              fmt::format("the snapshot was taken with {}, and cannot start with {}; only one of "
                          "the disk alone can be given other CPUs and memory",
                          describe(snapshot.shape), describe(shape)))
      .with("reason", "snapshot_does_not_fit");
}

Tier tierOf(const store::Operation& operation) {
  if (operation.action == Action::Checkpoint) return Tier::Checkpoint;
  return operation.arguments.contains(kPeriodic) ? Tier::Periodic : Tier::Manual;
}

}  // namespace

bool SnapshotSteps::handles(Action action) {
  return action == Action::Snapshot || action == Action::Checkpoint || action == Action::Fork ||
         action == Action::EnableSnapshots || action == Action::DisableSnapshots;
}

Task<> SnapshotSteps::execute(Entry& entry, store::Operation& operation) {
  store::Sandbox& record = entry.record;
  const json::value arguments = operation.arguments;
  if (tierOf(operation) == Tier::Periodic &&
      (record.state != State::Running || !record.snapshotSchedule)) {
    operation.state = store::OperationState::Canceled;
  } else if (record.state == State::Deleted) {
    throw illegalAction(record.id, operation.action, record.state);
  } else if (operation.action == Action::EnableSnapshots) {
    const Duration interval(get<int64_t>(arguments, kInterval));
    record.snapshotSchedule = {interval, get<int64_t>(arguments, kKeep),
                               get<bool>(arguments, kMemory), now() + interval};
  } else if (operation.action == Action::DisableSnapshots) {
    operation.alreadyCompleted = !std::exchange(record.snapshotSchedule, std::nullopt);
  } else if (operation.action == Action::Fork) {
    co_await fork(entry, operation);
  } else {
    co_await take(entry, operation);
  }
}

Task<> SnapshotSteps::take(Entry& entry, store::Operation& operation) {
  const store::Sandbox& source = entry.record;
  store::Snapshot snapshot{.id = getText(operation.arguments, kId),
                           .organizationId = source.organizationId,
                           .sandboxId = source.id,
                           .name = getOptional<std::string>(operation.arguments, kName),
                           .tier = tierOf(operation),
                           .hasMemory = get<bool>(operation.arguments, kMemory),
                           .templateName = source.templateName,
                           .templateDigest = source.templateDigest,
                           .shape = source.shape,
                           .environment = source.environment,
                           .network = source.network,
                           .createdAt = now()};
  node::SnapshotRequest request{.id = snapshot.id, .withMemory = snapshot.hasMemory};
  if (source.origin && !source.origin->isFork) request.basis = source.origin->snapshotId;
  const auto earlier = ownSnapshots(source, {Tier::Manual, Tier::Periodic, Tier::Checkpoint});
  co_await database_.read([&](store::Transaction& transaction) {
    if (const auto last = store::newestSnapshot(transaction, earlier)) request.basis = last->id;
    if (snapshot.tier == Tier::Manual &&
        store::countSnapshots(transaction, snapshot.organizationId, Tier::Manual) >=
            kSnapshotsPerOrganization) {
      throw Error(Code::QuotaExceeded,
                  fmt::format("the organization has {} snapshots, which is the limit; delete some",
                              kSnapshotsPerOrganization));
    }
  });
  // A crash came between its record and the operation's.
  const bool isTaken = request.basis == snapshot.id;
  if (snapshot.hasMemory) snapshot.platform = node_.report().platform;
  if (!isTaken) snapshot.sizeBytes = co_await capture(entry, request);
  const auto failure = co_await attempt(database_.write(
      [&](store::Transaction& transaction) { store::insertSnapshot(transaction, snapshot); }));
  if (failure && !isTaken) {
    co_await attempt(node_.removeSnapshot(snapshot.id));
    throw Error(*failure);
  }
  if (snapshot.tier != Tier::Checkpoint) operation.result[kId] = snapshot.id;
  if (snapshot.tier == Tier::Manual) co_return;
  const size_t spared = snapshot.tier == Tier::Periodic ? source.snapshotSchedule->keep : 1;
  const store::SnapshotFilter alike = ownSnapshots(source, {snapshot.tier});
  auto others = co_await database_.read(
      [&](store::Transaction& transaction) { return store::listSnapshots(transaction, alike); });
  // If the clock has gone back, its id is not the highest.
  std::erase_if(others, [&](const store::Snapshot& other) { return other.id == snapshot.id; });
  for (size_t index = spared - 1; index < others.size(); ++index) {
    store::SnapshotFilter one = alike;
    one.id = others[index].id;
    co_await removeSnapshots(database_, node_, one);
  }
}

Task<uint64_t> SnapshotSteps::capture(Entry& entry, node::SnapshotRequest request) {
  const store::Sandbox& record = entry.record;
  if (request.withMemory && !node::hasMemory(record.state)) {
    throw Error(Code::Conflict,
                fmt::format("the sandbox is {}, so it has no memory to save; start it, or take a "
                            "snapshot of its disk alone",
                            store::kStateNames[record.state]))
        .with("state", store::kStateNames[record.state]);
  }
  co_return co_await node_.capture(record.id, request);
}

Task<bool> SnapshotSteps::startFromSnapshot(store::Sandbox& record) {
  const auto snapshot = co_await snapshotAsTemplate(database_, templates_, record.organizationId,
                                                    record.templateReference);
  if (!snapshot) co_return false;
  const vmm::Shape shape = record.requested.over(snapshot->shape);
  requireFit(*snapshot, shape);
  record.shape = shape;
  record.templateName = snapshot->templateName;
  record.templateDigest = snapshot->templateDigest;
  record.environment.merge(environmentFor(record.id, snapshot->environment));
  record.network = withTemplateDefault(record.network, snapshot->network);
  record.origin = {.sandboxId = snapshot->sandboxId, .snapshotId = snapshot->id};
  co_return true;
}

Task<std::string> SnapshotSteps::rollbackTarget(store::Sandbox record, json::object arguments) {
  const auto reference = getOptional<std::string>(arguments, kReference);
  const auto found = co_await database_.read([&](store::Transaction& transaction) {
    if (!reference)
      return store::newestSnapshot(transaction, ownSnapshots(record, {Tier::Checkpoint}));
    const store::SnapshotFilter any = filterFor(record.organizationId, *reference);
    store::SnapshotFilter own = any;
    own.sandboxId = record.id;
    auto ownOne = store::newestSnapshot(transaction, own);
    // Many sandboxes may use one name, so only an id reaches another's snapshot.
    if (ownOne || any.name) return ownOne;
    return store::newestSnapshot(transaction, any);
  });
  if (!found && !reference) {
    throw Error(Code::NotFound, "the sandbox has no checkpoint; make one, or name a snapshot");
  }
  if (!found) {
    throw Error(Code::NotFound,
                fmt::format("the sandbox has no snapshot {}; another sandbox's goes by its id",
                            quote(*reference)));
  }
  if (found->templateDigest != record.templateDigest) {
    throw Error(Code::FailedPrecondition,
                "the snapshot is of another template's sandbox; create a new one from it instead")
        .with("reason", "snapshot_does_not_fit");
  }
  requireFit(*found, record.shape);
  co_return found->id;
}

Task<> SnapshotSteps::afterDelete(store::Sandbox record) {
  const store::SnapshotFilter own = ownSnapshots(record, {Tier::Periodic, Tier::Checkpoint});
  co_await removeSnapshots(database_, node_, own);
}

Task<> SnapshotSteps::sweep() {
  const auto ids = co_await database_.read(
      [](store::Transaction& transaction) { return store::snapshotIds(transaction); });
  co_await node_.keepOnlySnapshots(ids);
}

void SnapshotSteps::watchSchedule(const std::shared_ptr<Entry>& entry) {
  if (entry->record.snapshotSchedule && !std::exchange(entry->scheduled, true)) {
    spawn(followSchedule(entry));
  }
}

Task<> SnapshotSteps::close() {
  closed_ = true;
  const auto isFork = [](const auto& live) { return live->record.action == Action::Fork; };
  for (const auto& entry : runner_.entries()) {
    while (std::ranges::any_of(entry->queue, isFork)) co_await entry->changed.wait();
  }
}

// The interval counts from the end of one snapshot, so that a slow one leaves time to run.
Task<> SnapshotSteps::followSchedule(std::shared_ptr<Entry> entry) {
  auto& schedule = entry->record.snapshotSchedule;
  while (schedule && entry->record.state != State::Deleted && !entry->isGone && !closed_) {
    if (entry->record.state != State::Running || !entry->queue.empty()) {
      co_await entry->changed.wait();
    } else if (schedule->dueAt > now()) {
      co_await entry->changed.wait(after(schedule->dueAt - now()));
    } else {
      const json::object arguments{
          {kId, newId(kSnapshotIdPrefix)}, {kMemory, schedule->withMemory}, {kPeriodic, true}};
      schedule->dueAt = now() + schedule->interval;
      const auto failure = co_await attempt(runner_.carryOut(entry, Action::Snapshot, arguments));
      if (failure) log::warning("{}: no periodic snapshot: {}", entry->record.id, failure->what());
      if (schedule) schedule->dueAt = now() + schedule->interval;
    }
  }
  entry->scheduled = false;
}

StringMap environmentFor(const std::string& id, StringMap inherited) {
  if (const auto found = inherited.find("E2B_SANDBOX_ID"); found != inherited.end()) {
    found->second = id.substr(id.find('_') + 1);
    std::erase(found->second, '-');
  }
  return inherited;
}

}  // namespace sandlot::control
