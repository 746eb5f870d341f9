#pragma once

#include "base/json.h"
#include "store/database.h"
#include "store/states.h"

namespace sandlot::store {

enum class OperationState { Queued, Running, Succeeded, Failed, Canceled };
inline constexpr auto kOperationStateNames =
    enumNames<OperationState>("queued", "running", "succeeded", "failed", "canceled");

struct OperationEvent {
  std::string type;  // "created", "claimed", "requeued", "completed", "failed" or "canceled"
  Time time;
};

struct Operation {
  std::string id;
  std::string organizationId;
  std::string sandboxId;
  Action action = Action::Create;
  json::object arguments;
  OperationState state = OperationState::Queued;

  std::optional<Error> error;        // When it failed.
  std::optional<State> resultState;  // When it succeeded.
  bool alreadyCompleted = false;     // The sandbox was in that state before.
  json::object result;               // What else it has to tell.

  std::vector<OperationEvent> events;  // An event's sequence is its index plus 1.
  Time createdAt;
  std::optional<Time> startedAt;
  std::optional<Time> completedAt;

  bool ended() const { return completedAt.has_value(); }
  Time updatedAt() const { return events.back().time; }
};

// In a fleet, it carries the id of each operation that has changed.
inline constexpr std::string_view kOperationsChannel = "operations";

// Inserts or replaces.
void saveOperation(Transaction& transaction, const Operation& operation);
std::optional<Operation> findOperation(Transaction& transaction, const std::string& id);
// Those that meet an SQL condition on the table's columns.
std::vector<Operation> selectOperations(Transaction& transaction, const std::string& condition,
                                        const Row& parameters);
// In the order of their acceptance.
std::vector<Operation> unfinishedOperations(Transaction& transaction);
std::vector<Operation> unfinishedOperationsOf(Transaction& transaction,
                                              const std::string& sandboxId);
std::vector<Operation> unfinishedOperationsOn(Transaction& transaction, const std::string& nodeId);
// The first `limit` of a sandbox's that ended at `since` or later, in the order of their ends.
std::vector<Operation> endedOperations(Transaction& transaction, const std::string& sandboxId,
                                       Time since, size_t limit);
void purgeOperations(Transaction& transaction, Time endedBefore);

}  // namespace sandlot::store
