#include <fmt/format.h>

#include "api/native/handlers.h"
#include "api/paging.h"
#include "base/text.h"
#include "http/sse.h"

namespace sandlot::api::native {
namespace {

using store::Operation;

std::string kindOf(const Operation& operation) {
  if (operation.action == store::Action::EnableSnapshots) return "enable_sandbox_snapshots";
  if (operation.action == store::Action::DisableSnapshots) return "disable_sandbox_snapshots";
  return fmt::format("{}_sandbox", store::kActionNames[operation.action]);
}

json::value terminalError(const Operation& operation) {
  if (!operation.error) return nullptr;
  json::object error{{"operation_id", operation.id},
                     {"kind", kindOf(operation)},
                     {"message", validUtf8(operation.error->what())}};
  for (const auto* key : {"reason", "state", "wake"}) {
    const std::string_view value = operation.error->detail(key);
    if (!value.empty()) error[key] = value;
  }
  return error;
}

json::value result(const Operation& operation) {
  if (!operation.resultState) return nullptr;
  json::object result = operation.result;
  result["type"] = operation.action == store::Action::Fork ? "fork" : "sandbox";
  if (operation.action == store::Action::Fork) return result;
  result.insert({{"sandbox_id", operation.sandboxId},
                 {"state", store::kStateNames[*operation.resultState]},
                 {"action", nullptr},
                 {"controller_response", nullptr}});
  if (operation.action != store::Action::Create) {
    result["action"] = store::kActionNames[operation.action];
    result["controller_response"].emplace_object()["already_completed"] =
        operation.alreadyCompleted;
  }
  return result;
}

json::object eventAt(const Operation& operation, size_t index) {
  json::object content{{"kind", kindOf(operation)}, {"target_id", operation.sandboxId}};
  if (operation.ended() && index + 1 == operation.events.size()) {
    content["result"] = result(operation);
    content["terminal_error"] = terminalError(operation);
  }
  return {{"operation_id", operation.id},
          {"sequence", index + 1},
          {"event_type", "operation." + operation.events[index].type},
          {"event", content},
          {"created_at", formatTime(operation.events[index].time)}};
}

Reply eventPage(const Call& call, const Operation& operation) {
  Page page(call, operation.id + "/events");
  for (size_t index = parseNumber<size_t>(page.after()).value_or(0);
       index < operation.events.size(); ++index) {
    page.add(std::to_string(index + 1), eventAt(operation, index));
  }
  return page.finish();
}

Task<> streamEvents(const Call& call, Operation operation) {
  size_t seen = call.lastEventId();
  http::EventWriter writer(call.exchange);
  co_await writer.begin();
  while (call.exchange.method() != "HEAD") {
    for (; seen < operation.events.size(); ++seen) {
      const json::object event = eventAt(operation, seen);
      const std::string data = json::serialize(event);
      const std::string id = std::to_string(seen + 1);
      co_await writer.send(event.at("event_type").get_string(), data, id);
    }
    if (operation.ended()) break;
    operation = co_await call.services.sandboxes.operationAfter(call.caller, operation.id, seen,
                                                                after(kKeepAlive));
    if (operation.events.size() <= seen) co_await writer.comment("keep-alive");
  }
}

}  // namespace

json::object describeOperation(const Operation& operation) {
  const std::string_view state = store::kOperationStateNames[operation.state];
  return {{"id", operation.id},
          {"kind", kindOf(operation)},
          {"state", state},
          {"target_type", "sandbox"},
          {"target_id", operation.sandboxId},
          {"progress_message", fmt::format("{} {}", store::kActionNames[operation.action], state)},
          {"terminal_error_code",
           textOrNull(operation.error ? kCodeNames[operation.error->code()] : "")},
          {"terminal_error", terminalError(operation)},
          {"result", result(operation)},
          {"created_at", formatTime(operation.createdAt)},
          {"started_at", timeOrNull(operation.startedAt)},
          {"completed_at", timeOrNull(operation.completedAt)},
          {"updated_at", formatTime(operation.updatedAt())}};
}

Task<Reply> getOperation(const Call& call) {
  const std::string id = call.id("id", "op_");
  const Operation operation =
      co_await call.services.sandboxes.operation(call.caller, id, call.preferredDeadline());
  co_return jsonReply(200, describeOperation(operation));
}

Task<Reply> getOperationEvents(const Call& call) {
  const std::string id = call.id("id", "op_");
  const Operation operation = co_await call.services.sandboxes.operation(call.caller, id);
  if (!call.wantsEventStream()) co_return eventPage(call, operation);
  co_await streamEvents(call, operation);
  co_return Reply();
}

Task<Reply> accepted(const Call& call, Operation operation) {
  const Deadline deadline = call.preferredDeadline();
  if (deadline != Deadline() && !operation.ended()) {
    operation = co_await call.services.sandboxes.operation(call.caller, operation.id, deadline);
  }
  json::object answer{{"operation_id", operation.id}, {"sandbox_id", operation.sandboxId}};
  if (operation.ended()) answer["operation"] = describeOperation(operation);
  co_return jsonReply(202, answer);
}

}  // namespace sandlot::api::native
