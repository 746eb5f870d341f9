// The tools that make, copy, save and delete sandboxes.

#include "api/mcp/handlers.h"
#include "api/mcp/messages.h"
#include "api/snapshots/records.h"

namespace sandlot::api::mcp {
namespace {

constexpr size_t kMaxCursorBytes = 4096;

json::object summaryOf(const json::value& sandbox) {
  json::object summary;
  summary["sandbox_id"] = sandbox.at("id");
  for (const char* name : {"name", "state", "template", "isolation", "created_at"}) {
    summary[name] = sandbox.at(name);
  }
  return summary;
}

}  // namespace

Task<Result> createSandbox(const Client& client, const Field& arguments) {
  json::object request = pick(arguments, {"template", "name", "env"});
  request.emplace("template", "base");
  request["resources"] = pick(arguments, {"vcpu", "memory_mib"});
  const json::value operation = co_await client.perform("POST", "/v1/sandboxes", request);
  const json::value sandbox =
      co_await client.get("/v1/sandboxes/" + getText(operation, "target_id"));
  co_return Result::ofRecord(summaryOf(sandbox));
}

Task<Result> listSandboxes(const Client& client, const Field& arguments) {
  std::string path = "/v1/sandboxes?limit=100";
  if (const Field cursor = arguments["cursor"]) {
    path += "&cursor=" + http::percentEncode(cursor.text(kMaxCursorBytes));
  }
  const json::value page = co_await client.get(path);
  json::array sandboxes;
  for (const json::value& sandbox : page.at("data").as_array()) {
    sandboxes.emplace_back(summaryOf(sandbox));
  }
  json::object record;
  record["sandboxes"] = std::move(sandboxes);
  record["next_cursor"] = page.at("next_cursor");
  co_return Result::ofRecord(std::move(record));
}

Task<Result> forkSandbox(const Client& client, const Field& arguments) {
  const std::string path = sandboxPathIn(arguments) + ":fork";
  const json::object request = pick(arguments, {"count"});
  const json::value operation = co_await client.perform("POST", path, request);
  json::array ids;
  json::array failures;
  for (const json::value& child : valueAt(operation, "/result/results").as_array()) {
    if (const json::value& id = valueAt(child, "/sandbox_id"); id.is_string()) {
      ids.push_back(id);
    } else {
      failures.emplace_back(textAt(child, "/error/message"));
    }
  }
  json::object record;
  record["sandbox_ids"] = ids;
  record["failures"] = std::move(failures);
  Result result = Result::ofRecord(std::move(record));
  if (ids.empty()) result.markFailed();
  co_return result;
}

Task<Result> snapshotSandbox(const Client& client, const Field& arguments) {
  const std::string path = sandboxPathIn(arguments) + "/snapshots";
  json::object request;
  if (const Field name = arguments["name"]) request["label"] = *snapshots::readSnapshotName(name);
  const json::value operation = co_await client.perform("POST", path, request);
  json::object record;
  record["snapshot_id"] = valueAt(operation, "/result/snapshot_id");
  co_return Result::ofRecord(std::move(record));
}

Task<Result> rollBackSandbox(const Client& client, const Field& arguments) {
  const std::string path = sandboxPathIn(arguments) + ":rollback";
  json::object request;
  request["snapshot_name"] = arguments["snapshot"].nonEmptyText(384);
  request["auto_restart"] = true;
  co_await client.perform("POST", path, request);
  co_return Result::ofText("The sandbox runs as it did at the snapshot.");
}

Task<Result> deleteSandbox(const Client& client, const Field& arguments) {
  const std::string path = sandboxPathIn(arguments);
  const json::object nothing;
  co_await client.perform("DELETE", path, nothing);
  co_return Result::ofText("The sandbox is deleted.");
}

}  // namespace sandlot::api::mcp
