#include "control/snapshots/snapshots.h"

#include "base/ids.h"
#include "control/snapshots/arguments.h"
#include "control/snapshots/reference.h"

namespace sandlot::control {

using namespace snapshot_keys;
using store::Action;

Task<store::Operation> Snapshots::take(Caller caller, std::string sandboxId,
                                       std::optional<std::string> name, bool withMemory,
                                       store::IdempotencyKey key) {
  const json::object arguments{
      {kId, newId(kSnapshotIdPrefix)}, {kName, orNull(name)}, {kMemory, withMemory}};
  return sandboxes_.submit(std::move(caller), std::move(sandboxId), Action::Snapshot, arguments,
                           std::move(key));
}

Task<store::Operation> Snapshots::checkpoint(Caller caller, std::string sandboxId,
                                             store::IdempotencyKey key) {
  const json::object arguments{{kId, newId(kSnapshotIdPrefix)}, {kMemory, true}};
  return sandboxes_.submit(std::move(caller), std::move(sandboxId), Action::Checkpoint, arguments,
                           std::move(key));
}

Task<store::Operation> Snapshots::fork(Caller caller, std::string sandboxId, int64_t count,
                                       std::optional<Duration> lifetime,
                                       store::IdempotencyKey key) {
  json::array children;
  for (int64_t index = 0; index < count; ++index) children.emplace_back(newId("sbx_"));
  json::object arguments{{kId, newId(kSnapshotIdPrefix)}, {kChildren, std::move(children)}};
  if (lifetime) arguments[kLifetime] = lifetime->count();
  return sandboxes_.submit(std::move(caller), std::move(sandboxId), Action::Fork, arguments,
                           std::move(key));
}

Task<store::Operation> Snapshots::rollBack(Caller caller, std::string sandboxId,
                                           std::optional<std::string> reference, bool restart,
                                           store::IdempotencyKey key) {
  const json::object arguments{{kReference, orNull(reference)}, {kRestart, restart}};
  return sandboxes_.submit(std::move(caller), std::move(sandboxId), Action::Rollback, arguments,
                           std::move(key));
}

Task<store::Operation> Snapshots::schedule(Caller caller, std::string sandboxId,
                                           store::SnapshotSchedule schedule,
                                           store::IdempotencyKey key) {
  const json::object arguments{{kInterval, schedule.interval.count()},
                               {kKeep, schedule.keep},
                               {kMemory, schedule.withMemory}};
  return sandboxes_.submit(std::move(caller), std::move(sandboxId), Action::EnableSnapshots,
                           arguments, std::move(key));
}

Task<store::Snapshot> Snapshots::get(Caller caller, std::string reference) {
  const store::SnapshotFilter filter = filterFor(caller.organizationId, reference);
  auto found = co_await database_.read(
      [&](store::Transaction& transaction) { return store::newestSnapshot(transaction, filter); });
  if (!found) throw noSuchSnapshot(reference);
  co_return std::move(*found);
}

Task<std::vector<store::Snapshot>> Snapshots::list(Caller caller, store::SnapshotFilter filter) {
  filter.organizationId = caller.organizationId;
  co_return co_await database_.read(
      [&](store::Transaction& transaction) { return store::listSnapshots(transaction, filter); });
}

Task<> Snapshots::remove(Caller caller, std::string reference) {
  const store::SnapshotFilter filter = filterFor(caller.organizationId, reference);
  const size_t removed = co_await removeSnapshots(database_, node_, filter);
  if (removed == 0) throw noSuchSnapshot(reference);
}

Task<std::optional<store::Snapshot>> Snapshots::asTemplate(Caller caller, std::string reference) {
  return snapshotAsTemplate(database_, templates_, caller.organizationId, std::move(reference));
}

// The records go first. Files that have none are removed at the server's next start.
Task<size_t> removeSnapshots(store::Database& database, node::Node& node,
                             store::SnapshotFilter filter, size_t spared) {
  std::vector<std::string> ids;
  co_await database.write(
      [&](store::Transaction& transaction) {
        ids.clear();
        const auto found = store::listSnapshots(transaction, filter);
        for (size_t index = spared; index < found.size(); ++index) {
          store::deleteSnapshot(transaction, ids.emplace_back(found[index].id));
        }
      },
      Durability::PowerCut, store::Need::Essential);
  for (const std::string& id : ids) co_await node.removeSnapshot(id);
  co_return ids.size();
}

}  // namespace sandlot::control
