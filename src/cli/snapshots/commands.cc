#include "cli/snapshots/commands.h"

#include "base/ids.h"
#include "cli/activity.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

struct SnapshotOptions {
  std::optional<std::string> name;
  bool diskOnly = false;
};

Words childrenMadeBy(const json::value& operation) {
  Words paths;
  for (const json::value& child : operation.at_pointer("/result/results").as_array()) {
    const auto id = getOptional<std::string>(child, "sandbox_id");
    if (id) paths.push_back("/sandboxes/" + *id);
  }
  return paths;
}

Words snapshotMadeBy(const json::value& operation) {
  return {"/snapshots/" + getText(operation.at("result"), "snapshot_id")};
}

Task<int> forkSandbox(Api api, std::string reference, int64_t count, bool asJson) {
  const std::string id = co_await api->findSandbox(reference);
  const json::value request = json::object{{"count", count}};
  const Making making{"forking", "/sandboxes/" + id + ":fork", request, childrenMadeBy};
  const json::value operation = co_await makeOrUndo(api, making);
  const json::array& results = operation.at_pointer("/result/results").as_array();
  if (asJson) printJson(results);
  int status = 0;
  for (const json::value& child : results) {
    if (const auto childId = getOptional<std::string>(child, "sandbox_id")) {
      if (!asJson) print(printable(*childId) + "\n");
    } else {
      complain("a child did not start: " + getText(child.at("error"), "message"));
      status = exit_code::kFailure;
    }
  }
  co_return status;
}

Task<int> takeSnapshot(Api api, std::string reference, SnapshotOptions options, bool asJson) {
  const std::string id = co_await api->findSandbox(reference);
  const json::value request = json::object{{"label", orNull(options.name)},
                                           {"snapshot_type", options.diskOnly ? "disk" : "full"}};
  const Making making{"saving", "/sandboxes/" + id + "/snapshots", request, snapshotMadeBy};
  const json::value operation = co_await makeOrUndo(api, making);
  const std::string snapshotId = getText(operation.at("result"), "snapshot_id");
  if (asJson) {
    printJson(co_await api->get("/snapshots/" + snapshotId));
  } else {
    print(printable(snapshotId) + "\n");
  }
  co_return 0;
}

Task<int> rollBack(Api api, Words operands, bool asJson) {
  const std::string id = co_await api->findSandbox(operands[0]);
  json::object request{{"auto_restart", true}};
  if (operands.size() > 1) request["snapshot_name"] = operands[1];
  std::optional<Activity> activity("rolling back");
  const json::value operation =
      co_await api->perform("POST", "/sandboxes/" + id + ":rollback", request);
  activity.reset();
  print(asJson ? formatJson(operation) + "\n" : printable(id) + "\n");
  co_return 0;
}

Task<int> listSnapshots(Api api, Words operands, bool asJson) {
  std::string filter;
  if (!operands.empty()) {
    // The sandbox may be gone, and then only its whole id will do.
    std::string id = operands[0];
    if (!isId(id, "sbx_")) id = co_await api->findSandbox(id);
    filter = "&sandbox_id=" + id;
  }
  const json::array snapshots = co_await api->listAll("/snapshots", filter);
  std::vector<Words> rows{{"ID", "TYPE", "KEPT", "MIB", "CREATED", "SANDBOX", "NAME"}};
  for (const json::value& each : snapshots) {
    rows.push_back({getText(each, "id"), getText(each, "snapshot_type"),
                    getText(each, "retention_tier"),
                    fmt::format("{:.1f}", get<double>(each, "size_bytes") / (1 << 20)),
                    getText(each, "created_at"), getText(each, "sandbox_id"),
                    getOptional<std::string>(each, "label").value_or("-")});
  }
  print(asJson ? formatJson(snapshots) + "\n" : formatTable(rows));
  co_return 0;
}

Task<std::string> findSnapshot(ApiClient& api, std::string reference) {
  if (isId(reference, "snap_")) co_return reference;
  const json::array named =
      co_await api.listAll("/snapshots", "&label=" + http::percentEncode(reference));
  if (named.size() == 1) co_return getText(named[0], "id");
  throw Error(Code::NotFound,
              fmt::format("{} snapshots are named {}; `sandlot snapshots ls` shows their ids",
                          named.empty() ? "no" : std::to_string(named.size()), quote(reference)));
}

Task<int> removeSnapshots(Api api, Words references) {
  std::string removed;
  int status = 0;
  for (const std::string& reference : references) {
    try {
      const std::string id = co_await findSnapshot(*api, reference);
      co_await api->send("DELETE", "/snapshots/" + id);
      removed += printable(id) + "\n";
    } catch (const Error& error) {
      complain(error.what());
      status = exit_code::kFailure;
    }
  }
  print(removed);
  co_return status;
}

void declareOnSandboxes(Commands& line) {
  auto& count = line.keep<int64_t>() = 1;
  auto fork = line.declare("fork", "Copy a sandbox, processes too, and print the copies' ids",
                           "sandlot fork -n 3 work", {"SANDBOX", 1, 1}, [&] {
                             return forkSandbox(line.api(), line.operands[0], count, line.asJson);
                           });
  fork.number("-n,--count", "N", count, "How many, up to 100 (1)");
  line.addJson(fork);

  auto& wanted = line.keep<SnapshotOptions>();
  auto take = line.declare(
      "snapshot", "Save a sandbox as it runs and print the snapshot's id",
      "sandlot snapshot --name ready work\n  sandlot create -t ready", {"SANDBOX", 1, 1},
      [&] { return takeSnapshot(line.api(), line.operands[0], wanted, line.asJson); });
  take.text("--name", "NAME", wanted.name, "A name to find it by");
  take.flag("--disk-only", wanted.diskOnly, "Save its files and not its processes");
  line.addJson(take);

  auto checkpoint = line.declare(
      "checkpoint", "Set the point that sandboxes roll back to", "sandlot checkpoint work",
      {"SANDBOX...", 1, SIZE_MAX},
      [&] { return changeSandboxes(line.api(), "checkpoint", line.operands, line.asJson); });
  line.addJson(checkpoint);

  auto back = line.declare("rollback", "Put a sandbox back to its checkpoint or a snapshot",
                           "sandlot rollback work ready", {"SANDBOX [SNAPSHOT]", 1, 2},
                           [&] { return rollBack(line.api(), line.operands, line.asJson); });
  line.addJson(back);
}

}  // namespace

void declareSnapshotCommands(Commands& commands) {
  declareOnSandboxes(commands);
  commands.family("snapshots", "List and delete snapshots");
  auto list = commands.declare(
      "snapshots ls", "List snapshots, newest first", "sandlot snapshots ls work",
      {"[SANDBOX]", 0, 1},
      [&] { return listSnapshots(commands.api(), commands.operands, commands.asJson); });
  commands.addJson(list);
  commands.declare("snapshots rm", "Delete snapshots", "sandlot snapshots rm ready",
                   {.usage = "SNAPSHOT...",
                    .least = 1,
                    .most = SIZE_MAX,
                    .missing = "name a snapshot, by its id or its name"},
                   [&] { return removeSnapshots(commands.api(), commands.operands); });
}

}  // namespace sandlot::cli
