#include "store/placements.h"

#include <fmt/format.h>

namespace sandlot::store {

bool isMovable(const Sandbox& sandbox) {
  return sandbox.isStowed() || !sandbox.placement.isClaimed;
}

void requireEpoch(Transaction& transaction, const Sandbox& sandbox) {
  const auto found = transaction.run("SELECT 1 FROM sandboxes WHERE id = $1 AND epoch = $2",
                                     {sandbox.id, sandbox.placement.epoch});
  if (found.empty()) throw movedAway(sandbox.id);
}

void moveSandbox(Transaction& transaction, const Sandbox& sandbox, const std::string& nodeId) {
  const Placement& from = sandbox.placement;
  const auto moved = transaction.run(
      "UPDATE sandboxes SET node_id = $3, epoch = epoch + 1, claimed = 0 "
      "WHERE id = $1 AND epoch = $2 RETURNING id",
      {sandbox.id, from.epoch, nodeId});
  if (moved.empty()) throw movedAway(sandbox.id);
  if (!from.nodeId.empty()) transaction.announce(from.nodeId, sandbox.id);
  if (!nodeId.empty()) transaction.announce(nodeId, kNewWork);
}

std::vector<Sandbox> claimSandboxes(Transaction& transaction, const std::string& nodeId) {
  auto given = selectSandboxes(
      transaction,
      fmt::format("state <> 'deleted' AND node_id = $1 AND claimed = 0 ORDER BY id{}",
                  transaction.skipLocked()),
      {nodeId});
  for (Sandbox& sandbox : given) {
    transaction.run("UPDATE sandboxes SET claimed = 1 WHERE id = $1", {sandbox.id});
    sandbox.placement.isClaimed = true;
  }
  return given;
}

std::vector<Sandbox> sandboxesOn(Transaction& transaction, const std::string& nodeId,
                                 const std::string& after, size_t limit) {
  return selectSandboxes(transaction,
                         "state <> 'deleted' AND node_id = $1 AND id > $2 ORDER BY id LIMIT $3",
                         {nodeId, after, static_cast<int64_t>(limit)});
}

std::vector<Sandbox> movableSandboxesOn(Transaction& transaction, const std::string& nodeId,
                                        const std::string& after, size_t limit) {
  return selectSandboxes(transaction,
                         "state <> 'deleted' AND node_id = $1 AND (stowed = 1 OR claimed = 0) "
                         "AND id > $2 ORDER BY id LIMIT $3",
                         {nodeId, after, static_cast<int64_t>(limit)});
}

int64_t countSandboxesOn(Transaction& transaction, const std::string& nodeId) {
  return transaction
      .run("SELECT count(*) FROM sandboxes WHERE state <> 'deleted' AND node_id = $1", {nodeId})
      .at(0)[0]
      .number();
}

}  // namespace sandlot::store
