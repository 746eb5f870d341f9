#include "control/fleet/remote_sandboxes.h"

#include <algorithm>

#include "base/ids.h"
#include "control/fleet/last_save.h"
#include "control/lifecycle/changes.h"
#include "control/lifecycle/refusals.h"
#include "control/snapshots/reference.h"
#include "control/snapshots/steps.h"
#include "control/templates.h"
#include "control/tenancy/quotas.h"
#include "store/placements.h"

namespace sandlot::control {
namespace {

using store::Action;
using store::State;
using store::Transaction;

// A lease runs out with no announcement.
constexpr Duration kLookForLoss = 5s;

store::Sandbox requireStored(Transaction& transaction, const Caller& caller,
                             const std::string& id) {
  auto found = store::findSandbox(transaction, id);
  if (!found || found->state == State::Deleted || found->organizationId != caller.organizationId) {
    throw noSuchSandbox(id);
  }
  return std::move(*found);
}

std::optional<store::Operation> repeated(Transaction& transaction,
                                         const store::Operation& operation,
                                         const store::IdempotencyKey& key) {
  const auto id = store::claimKey(transaction, operation.organizationId, key, operation.id);
  return id ? store::findOperation(transaction, *id) : std::nullopt;
}

bool isLostWithNode(Transaction& transaction, const store::Sandbox& sandbox) {
  if (store::isMovable(sandbox)) return false;
  const auto owner = store::findNode(transaction, sandbox.placement.nodeId);
  return owner && owner->isLost;
}

void insertPlaced(Transaction& transaction, const store::Sandbox& record,
                  const store::Operation& operation) {
  admitToQuota(transaction, record);
  store::saveSandbox(transaction, record);
  store::saveOperation(transaction, operation);
  transaction.announce(record.placement.nodeId, store::kNewWork);
}

store::Sandbox successorOf(Transaction& transaction, store::Sandbox sandbox,
                           const std::string& id) {
  if (!isLostWithNode(transaction, sandbox)) {
    throw Error(Code::Conflict, "the sandbox is not lost, so use it as it is, or fork it");
  }
  if (!returnToLastSave(transaction, sandbox)) {
    throw Error(Code::FailedPrecondition,
                "the sandbox has no snapshot and was never suspended, so only its node has it");
  }
  sandbox.origin = {.sandboxId = sandbox.id, .snapshotId = sandbox.archive->id, .isFork = true};
  sandbox.id = id;
  sandbox.environment = environmentFor(id, sandbox.environment);
  sandbox.reason.clear();
  sandbox.message.clear();
  sandbox.placement = {};
  sandbox.createdAt = sandbox.startedAt = sandbox.accessedAt = sandbox.commandedAt = now();
  return sandbox;
}

}  // namespace

Task<store::Operation> RemoteSandboxes::create(store::Sandbox record, store::IdempotencyKey key) {
  const Demand demand = co_await demandOfNew(record);
  const store::Operation operation = newOperation(record, Action::Create);
  // A repeat gets its operation even while no node is up.
  std::optional<Error> unplaced;
  try {
    const store::Node chosen = co_await fleet_.placeAnyway(demand);
    record.placement.nodeId = chosen.id;
  } catch (const Error& error) {
    unplaced = error;
  }
  co_return co_await database_.write([&](Transaction& transaction) {
    if (auto earlier = repeated(transaction, operation, key)) return std::move(*earlier);
    if (unplaced) throw Error(*unplaced);
    insertPlaced(transaction, record, operation);
    return operation;
  });
}

// A reference that means nothing is for the node to refuse, as a failed operation.
Task<Demand> RemoteSandboxes::demandOfNew(store::Sandbox record) {
  const auto found = co_await templates_.peek(record.organizationId, record.templateReference);
  Demand demand{.shape = record.requested.over({}), .mayUsePool = found.has_value()};
  if (found) {
    demand.shape = record.requested.over(found->release.shape);
    demand.releaseDigest = found->release.digest;
    co_return demand;
  }
  const store::SnapshotFilter filter = filterFor(record.organizationId, record.templateReference);
  co_await database_.read([&](Transaction& transaction) {
    const auto snapshot = store::newestSnapshot(transaction, filter);
    if (!snapshot) return;
    demand.shape = record.requested.over(snapshot->shape);
    demand.releaseDigest = snapshot->templateDigest;
    demand.platform = snapshot->platform;
  });
  co_return demand;
}

Task<store::Operation> RemoteSandboxes::recover(Caller caller, std::string id,
                                                store::IdempotencyKey key) {
  const store::Sandbox lost = co_await get(caller, id);
  const std::string successorId = newId("sbx_");
  Demand demand = demandToRun(lost);
  const auto owner = co_await fleet_.ownerOf(lost);
  if (owner) demand.platform = owner->report.platform;
  const store::Node chosen = co_await fleet_.placeAnyway(demand);
  co_return co_await database_.write([&](Transaction& transaction) {
    store::Operation operation = newOperation(lost, Action::Start);
    operation.sandboxId = successorId;
    if (auto earlier = repeated(transaction, operation, key)) return std::move(*earlier);
    store::Sandbox successor =
        successorOf(transaction, requireStored(transaction, caller, id), successorId);
    successor.placement.nodeId = chosen.id;
    insertPlaced(transaction, successor, operation);
    return operation;
  });
}

Task<store::Operation> RemoteSandboxes::submit(Caller caller, std::string id, Action action,
                                               json::object arguments, store::IdempotencyKey key) {
  const store::Sandbox target{.id = id, .organizationId = caller.organizationId};
  const store::Operation operation = newOperation(target, action, std::move(arguments));
  co_return co_await database_.write([&](Transaction& transaction) {
    if (auto earlier = repeated(transaction, operation, key)) return std::move(*earlier);
    const store::Sandbox sandbox = requireStored(transaction, caller, id);
    if (action != Action::Delete && isLostWithNode(transaction, sandbox)) throw nodeLost(id);
    store::saveOperation(transaction, operation);
    if (!sandbox.placement.nodeId.empty()) transaction.announce(sandbox.placement.nodeId, id);
    return operation;
  });
}

Task<store::Operation> RemoteSandboxes::follow(std::string operationId, size_t seen,
                                               Deadline deadline) {
  const auto watch = fleet_.watchOperation(operationId);
  while (true) {
    auto operation = co_await database_.read([&](Transaction& transaction) {
      return store::findOperation(transaction, operationId).value();
    });
    if (operation.ended() || operation.events.size() > seen || Deadline::clock::now() >= deadline) {
      co_return operation;
    }
    const bool heard = co_await watch->wait(std::min(deadline, after(kLookForLoss)));
    if (heard || deadline != kNever) continue;
    const auto whereabouts = co_await fleet_.locate(operation.sandboxId);
    if (whereabouts && whereabouts->node.isLost) throw nodeLost(operation.sandboxId);
  }
}

Task<store::Sandbox> RemoteSandboxes::get(Caller caller, std::string id) {
  store::Sandbox record = co_await database_.read(
      [&](Transaction& transaction) { return requireStored(transaction, caller, id); });
  co_await markLost(std::span(&record, 1));
  showMove(record);
  co_return record;
}

Task<> RemoteSandboxes::markLost(std::span<store::Sandbox> sandboxes) {
  const auto nodes = co_await fleet_.nodes();
  std::set<std::string_view> lost;
  for (const store::Node& node : *nodes) {
    if (node.isLost) lost.insert(node.id);
  }
  for (store::Sandbox& sandbox : sandboxes) {
    if (store::isMovable(sandbox) || !lost.contains(sandbox.placement.nodeId)) continue;
    sandbox.reason = kNodeLost;
    sandbox.message = nodeLost(sandbox.id).what();
  }
}

void showMove(store::Sandbox& record) {
  const bool isAway = record.state == State::Suspending || record.state == State::Suspended;
  if (isAway && record.stateBeforeShutdown) record.state = State::Migrating;
}

}  // namespace sandlot::control
