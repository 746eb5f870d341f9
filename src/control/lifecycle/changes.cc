#include "control/lifecycle/changes.h"

#include "base/ids.h"
#include "control/lifecycle/deadlines.h"

namespace sandlot::control {

using store::OperationState;
using store::State;

store::Operation newOperation(const store::Sandbox& sandbox, store::Action action,
                              json::object arguments) {
  store::Operation operation{.id = newId("op_"),
                             .organizationId = sandbox.organizationId,
                             .sandboxId = sandbox.id,
                             .action = action,
                             .arguments = std::move(arguments),
                             .createdAt = now()};
  addEvent(operation, "created");
  return operation;
}

void conclude(store::Operation& operation, State resultState) {
  if (operation.error) {
    operation.state = OperationState::Failed;
  } else if (operation.state == OperationState::Running) {
    operation.state = OperationState::Succeeded;
    operation.resultState = resultState;
  }
  addEvent(operation, operation.resultState
                          ? "completed"
                          : std::string(store::kOperationStateNames[operation.state]));
  operation.completedAt = operation.updatedAt();
}

void addEvent(store::Operation& operation, std::string type) {
  operation.events.push_back({std::move(type), now()});
}

void setState(Entry& entry, State state) {
  entry.record.state = state;
  entry.record.updatedAt = now();
  entry.changed.notify();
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

bool isAtRest(State state) {
  return state == State::Suspended || state == State::Stopped || state == State::Failed;
}

}  // namespace sandlot::control
