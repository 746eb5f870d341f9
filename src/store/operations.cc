#include "store/operations.h"

#include "store/document.h"
#include "store/rows.h"

namespace sandlot::store {
namespace {

json::value toJson(const std::optional<Error>& error) {
  if (!error) return nullptr;
  json::object details;
  for (const auto& [key, value] : error->details()) details[key] = value;
  return {{"code", kCodeNames[error->code()]}, {"message", error->what()}, {"details", details}};
}

std::optional<Error> errorFromJson(const json::value& value) {
  if (value.is_null()) return std::nullopt;
  Error error(getNamed(kCodeNames, value, "code").value(), getText(value, "message"));
  for (const auto& [key, text] : value.at("details").as_object()) {
    error = error.with(std::string(key), text.as_string());
  }
  return error;
}

json::object toDocument(const Operation& operation) {
  json::array events;
  for (const OperationEvent& event : operation.events) {
    events.push_back({{"type", event.type}, {"time", timeToJson(event.time)}});
  }
  return {{"action", kActionNames[operation.action]},
          {"arguments", operation.arguments},
          {"state", kOperationStateNames[operation.state]},
          {"error", toJson(operation.error)},
          {"result_state", nameToJson(kStateNames, operation.resultState)},
          {"already_completed", operation.alreadyCompleted},
          {"result", operation.result},
          {"events", events},
          {"created_at", timeToJson(operation.createdAt)},
          {"started_at", timeToJson(operation.startedAt)}};
}

Operation operationFromRow(const Row& row) {
  const json::value document = json::parse(row[4].text());
  Operation operation{.id = row[0].text(),
                      .organizationId = row[1].text(),
                      .sandboxId = row[2].text(),
                      .action = getNamed(kActionNames, document, "action").value(),
                      .arguments = document.at("arguments").as_object(),
                      .state = getNamed(kOperationStateNames, document, "state").value(),
                      .error = errorFromJson(document.at("error")),
                      .resultState = getNamed(kStateNames, document, "result_state"),
                      .alreadyCompleted = get<bool>(document, "already_completed"),
                      .createdAt = getTime(document, "created_at").value(),
                      .startedAt = getTime(document, "started_at"),
                      .completedAt = row[3].optionalTime()};
  operation.result = getOptional<json::object>(document, "result").value_or(json::object());
  for (const json::value& event : document.at("events").as_array()) {
    operation.events.push_back({getText(event, "type"), getTime(event, "time").value()});
  }
  return operation;
}

}  // namespace

std::vector<Operation> selectOperations(Transaction& transaction, const std::string& condition,
                                        const Row& parameters) {
  std::vector<Operation> operations;
  for (const Row& row : transaction.run(
           "SELECT id, organization_id, sandbox_id, completed_at, document FROM operations WHERE " +
               condition,
           parameters)) {
    operations.push_back(operationFromRow(row));
  }
  return operations;
}

void saveOperation(Transaction& transaction, const Operation& operation) {
  transaction.run(
      "INSERT INTO operations VALUES ($1, $2, $3, $4, $5) "
      "ON CONFLICT (id) DO UPDATE SET completed_at = $4, document = $5",
      {operation.id, operation.organizationId, operation.sandboxId, operation.completedAt,
       json::serialize(toDocument(operation))});
}

std::optional<Operation> findOperation(Transaction& transaction, const std::string& id) {
  return firstOf(selectOperations(transaction, "id = $1", {id}));
}

std::vector<Operation> unfinishedOperations(Transaction& transaction) {
  return selectOperations(transaction, "completed_at IS NULL ORDER BY id", {});
}

std::vector<Operation> unfinishedOperationsOf(Transaction& transaction,
                                              const std::string& sandboxId) {
  return selectOperations(transaction, "completed_at IS NULL AND sandbox_id = $1 ORDER BY id",
                          {sandboxId});
}

std::vector<Operation> unfinishedOperationsOn(Transaction& transaction, const std::string& nodeId) {
  return selectOperations(transaction,
                          "completed_at IS NULL AND EXISTS (SELECT 1 FROM sandboxes "
                          "WHERE sandboxes.id = sandbox_id AND node_id = $1) ORDER BY id",
                          {nodeId});
}

std::vector<Operation> endedOperations(Transaction& transaction, const std::string& sandboxId,
                                       Time since, size_t limit) {
  return selectOperations(transaction,
                          "sandbox_id = $1 AND completed_at >= $2 ORDER BY completed_at LIMIT $3",
                          {sandboxId, since, static_cast<int64_t>(limit)});
}

void purgeOperations(Transaction& transaction, Time endedBefore) {
  transaction.run("DELETE FROM operations WHERE completed_at < $1", {endedBefore});
}

}  // namespace sandlot::store
