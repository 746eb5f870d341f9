#include "api/mcp/tools.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/mcp/handlers.h"
#include "api/mcp/messages.h"
#include "base/embedded.h"
#include "base/ids.h"
#include "base/text.h"

SANDLOT_EMBEDDED(mcpTools)

namespace sandlot::api::mcp {
namespace {

struct Tool {
  std::string_view name;
  Task<Result> (*run)(const Client&, const Field&);
};

constexpr Tool kTools[] = {
    {"create_sandbox", createSandbox},     {"list_sandboxes", listSandboxes},
    {"run_command", runCommand},           {"run_code", runCode},
    {"read_file", readSandboxFile},        {"write_file", writeSandboxFile},
    {"fork_sandbox", forkSandbox},         {"snapshot_sandbox", snapshotSandbox},
    {"rollback_sandbox", rollBackSandbox}, {"delete_sandbox", deleteSandbox},
};

void refuseUnknownArguments(const std::string& name, const json::value& arguments) {
  if (!arguments.is_object()) throw Error(Code::InvalidRequest, "the arguments must be an object");
  const auto tool = std::ranges::find(
      describeTools(), name, [](const json::value& each) { return getText(each, "name"); });
  std::vector<std::string_view> known;
  for (const auto& property : valueAt(*tool, "/inputSchema/properties").as_object()) {
    known.emplace_back(property.key());
  }
  for (const auto& argument : arguments.get_object()) {
    const std::string_view key = argument.key();
    if (std::ranges::count(known, key) > 0) continue;
    throw Error(Code::InvalidRequest, fmt::format("{} has no argument {}; it takes {}", name,
                                                  quote(key), fmt::join(known, ", ")));
  }
}

}  // namespace

const json::array& describeTools() {
  static const json::value tools = json::parse(mcpTools());
  return tools.as_array();
}

bool isTool(std::string_view name) { return std::ranges::count(kTools, name, &Tool::name) > 0; }

Task<json::object> callTool(const Call& call, std::string name, const json::value& arguments) {
  const json::value none = json::object();
  const json::value& given = arguments.is_null() ? none : arguments;
  const Client client(call);
  const Field fields(given);
  const Tool& tool = *std::ranges::find(kTools, name, &Tool::name);
  Result result;
  try {
    refuseUnknownArguments(name, given);
    result = co_await tool.run(client, fields);
  } catch (const std::exception& error) {
    result = Result::ofText(error.what());
    result.markFailed();
  }
  co_return std::move(result).toJson();
}

std::string sandboxPathIn(const Field& arguments) {
  const Field field = arguments["sandbox_id"];
  if (!isId(field.anyText(), "sbx_")) {
    field.refuse(fmt::format("is {}, and must be an id from create_sandbox or list_sandboxes",
                             quote(field.anyText())));
  }
  return fmt::format("/v1/sandboxes/{}", field.anyText());
}

json::object pick(const Field& arguments, std::initializer_list<std::string_view> names) {
  json::object picked;
  for (const std::string_view name : names) {
    if (const Field field = arguments[name]) picked[name] = field.value();
  }
  return picked;
}

}  // namespace sandlot::api::mcp
