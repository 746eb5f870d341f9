#include "cli/network/commands.h"

#include "cli/output.h"
#include "egress/policy/address.h"

namespace sandlot::cli {
namespace {

Task<int> showPolicy(Api api, std::string reference) {
  const std::string id = co_await api->findSandbox(reference);
  const json::value sandbox = co_await api->get("/sandboxes/" + id);
  json::value policy = sandbox.at("network_policy");
  if (policy.is_null()) {
    policy = json::parse(R"({"version":"v1","egress":{"default_action":"allow"}})");
  }
  printJson(policy);
  co_return 0;
}

// Without a policy, the template's default comes back.
Task<int> changePolicy(Api api, std::string reference, json::value policy) {
  const std::string id = co_await api->findSandbox(reference);
  json::value body;
  body.emplace_object()["network_policy"] = json::object{
      {"mode", policy.is_null() ? "inherit_template_default" : "set"}, {"policy", policy}};
  co_await api->perform("PATCH", "/sandboxes/" + id, body);
  co_return 0;
}

std::vector<std::string> rowOf(const json::value& entry) {
  const auto text = [&](std::string_view key) { return getOptional<std::string>(entry, key); };
  const auto port = getOptional<uint16_t>(entry, "port");
  const auto address = text("address");
  const auto error = text("error");
  return {getText(entry, "time").substr(0, 19) + "Z",
          getText(entry, "action"),
          getText(entry, "protocol"),
          text("name").value_or("-"),
          address && port ? egress::HostAndPort{*address, *port}.text() : "-",
          json::serialize(entry.at("bytes_sent")),
          json::serialize(entry.at("bytes_received")),
          getText(entry, "rule") + (error ? " (" + *error + ")" : "")};
}

Task<int> showLog(Api api, std::string reference, bool onlyDenied, bool asJson) {
  const std::string id = co_await api->findSandbox(reference);
  const json::array all = co_await api->listAll("/sandboxes/" + id + "/network-log");
  json::array entries;
  for (const json::value& entry : all) {
    if (!onlyDenied || entry.at("action") == "deny") entries.push_back(entry);
  }
  if (asJson) {
    printJson(entries);
    co_return 0;
  }
  std::vector<std::vector<std::string>> rows{
      {"TIME", "ACTION", "PROTOCOL", "NAME", "ADDRESS", "SENT", "RECEIVED", "RULE"}};
  for (const json::value& entry : entries) rows.push_back(rowOf(entry));
  print(formatTable(rows));
  co_return 0;
}

}  // namespace

void declareNetworkCommands(Commands& line) {
  const Operands oneSandbox{"SANDBOX", 1, 1};
  line.family("network", "See and set what a sandbox may reach");

  auto& onlyDenied = line.keep<bool>();
  auto log = line.declare(
      "network log", "List what it reached, and what it was denied", "sandlot network log work",
      oneSandbox, [&] { return showLog(line.api(), line.operands[0], onlyDenied, line.asJson); });
  log.flag("--denied", onlyDenied, "Only what was denied");
  line.addJson(log);

  line.declare("network show", "Print its policy, as JSON", "sandlot network show work", oneSandbox,
               [&] { return showPolicy(line.api(), line.operands[0]); });

  auto& request = line.keep<json::object>();
  Operands withPolicy = oneSandbox;
  withPolicy.check = [&](const Words&) {
    Options::require(!request.empty(), "give --allow, --deny, --egress or --network-policy");
  };
  auto set = line.declare(
      "network set", "Replace its policy, and end what is no longer allowed",
      "sandlot network set work --allow example.com:443 --allow '*.example.com:443'", withPolicy,
      [&] { return changePolicy(line.api(), line.operands[0], request.at("network_policy")); });
  addNetworkOptions(line, set, request);

  line.declare("network reset", "Give it its template's default policy",
               "sandlot network reset work", oneSandbox,
               [&] { return changePolicy(line.api(), line.operands[0], nullptr); });
}

}  // namespace sandlot::cli
