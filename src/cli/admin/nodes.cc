#include "cli/admin/nodes.h"

#include "cli/output.h"

namespace sandlot::cli {
namespace {

const std::string kNodesPath = "/admin/api/v1/nodes";
constexpr Duration kDrainLookGap = 250ms;

std::string nodePath(const Commands& line) {
  return kNodesPath + "/" + http::percentEncode(line.operands[0]);
}

void printNodes(const json::array& nodes) {
  std::vector<std::vector<std::string>> rows{
      {"NAME", "STATE", "SANDBOXES", "VMS", "FREE MEMORY", "VMM", "VERSION", "ID"}};
  for (const json::value& node : nodes) {
    rows.push_back({getText(node, "name"), getText(node, "state"),
                    json::serialize(node.at("sandboxes")), json::serialize(node.at("vms")),
                    fmt::format("{} of {} MiB", get<int64_t>(node, "free_memory_mib"),
                                get<int64_t>(node, "memory_mib")),
                    fmt::format("{} ({})", getText(node, "vmm"), getText(node, "isolation")),
                    getText(node, "version"), getText(node, "id")});
  }
  print(formatTable(rows));
}

Task<int> listNodes(Api api, bool asJson) {
  const json::array nodes = co_await api->listAll(kNodesPath);
  if (asJson) printJson(nodes);
  if (!asJson) printNodes(nodes);
  co_return 0;
}

Task<int> callNode(Api api, std::string path, std::string action, bool waits, bool asJson) {
  const std::string method = action.empty() ? "GET" : "POST";
  json::array nodes;
  nodes.push_back(co_await api->send(method, path + action));
  json::value& node = nodes.front();
  while (waits && getText(node, "state") == "draining") {
    co_await sleepFor(kDrainLookGap);
    node = co_await api->get(path);
  }
  if (asJson) printJson(node);
  if (!asJson) printNodes(nodes);
  if (waits && get<int64_t>(node, "sandboxes") > 0) {
    throw Error(Code::Conflict,
                fmt::format("the node is {}, and still has sandboxes", getText(node, "state")));
  }
  co_return 0;
}

}  // namespace

void declareNodeCommands(Commands& commands) {
  commands.family("admin node", "Operate a fleet's nodes");
  for (const std::string name : {"admin node list", "admin node ls"}) {
    auto list = commands.declare(name, "List the nodes", "sandlot " + name, {},
                                 [&] { return listNodes(commands.api(), commands.asJson); });
    commands.addJson(list);
  }
  auto& waits = commands.keep<bool>();
  const auto declare = [&](const std::string& verb, const char* summary) {
    auto options = commands.declare(
        "admin node " + verb, summary, "sandlot admin node " + verb + " worker-1",
        {.usage = "NODE", .least = 1, .most = 1, .missing = "name a node, by its name or its id"},
        [&commands, &waits, action = verb == "get" ? "" : ":" + verb] {
          return callNode(commands.api(), nodePath(commands), action, waits, commands.asJson);
        });
    commands.addJson(options);
    return options;
  };
  declare("get", "Show a node");
  declare("cordon", "Give a node no more sandboxes");
  declare("uncordon", "End a cordon or a drain");
  declare("drain", "Move a node's sandboxes to others, with their processes")
      .flag("--wait", waits, "Return once it has none");
  declare("terminate",
          "Confirm that a lost node is dead, and bring its sandboxes back as last saved");
}

}  // namespace sandlot::cli
