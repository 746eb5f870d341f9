#include "control/fleet/last_save.h"

#include <fmt/format.h>

#include "control/lifecycle/changes.h"
#include "store/placements.h"
#include "store/snapshots.h"

namespace sandlot::control {

using store::State;

bool returnToLastSave(store::Transaction& transaction, store::Sandbox& sandbox) {
  using enum store::Tier;
  const auto snapshot =
      store::newestSnapshot(transaction, {.organizationId = sandbox.organizationId,
                                          .tiers = {Manual, Periodic, Checkpoint},
                                          .sandboxId = sandbox.id});
  store::Archive save = sandbox.archive.value_or(store::Archive());
  if (snapshot && (save.id.empty() || snapshot->createdAt > save.madeAt)) {
    save = {snapshot->id, snapshot->platform, snapshot->createdAt};
  }
  save.isCurrent = true;
  sandbox.archive = save;
  sandbox.reason = "node_terminated";
  if (save.id.empty()) {
    sandbox.state = State::Failed;
    sandbox.message =
        "its node is gone, and it had no snapshot; all that can be done is to delete it";
  } else {
    sandbox.state = save.platform.empty() ? State::Stopped : State::Suspended;
    sandbox.message =
        fmt::format("its node is gone, so it is as it was at {}", formatTime(save.madeAt));
  }
  ++sandbox.boots;
  sandbox.expiresAt.reset();
  sandbox.stateBeforeShutdown.reset();
  sandbox.updatedAt = now();
  return !save.id.empty();
}

void returnToLastSaves(store::Transaction& transaction, const store::Node& node) {
  for (store::Sandbox& sandbox : store::sandboxesOn(transaction, node.id)) {
    if (!store::isMovable(sandbox)) {
      returnToLastSave(transaction, sandbox);
      store::saveSandbox(transaction, sandbox);
      for (store::Operation& operation : store::unfinishedOperationsOf(transaction, sandbox.id)) {
        if (operation.action == store::Action::Delete) continue;
        operation.error = Error(Code::ServiceUnavailable, "the sandbox's node was terminated")
                              .with("reason", sandbox.reason);
        conclude(operation, sandbox.state);
        store::saveOperation(transaction, operation);
        transaction.announce(store::kOperationsChannel, operation.id);
      }
    }
    store::moveSandbox(transaction, sandbox, "");
  }
}

}  // namespace sandlot::control
