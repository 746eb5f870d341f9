#include <unistd.h>

#include "cli/activity.h"
#include "cli/commands.h"
#include "cli/job.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string show(const json::value& value) {
  if (value.is_null()) return "-";
  return value.is_string() ? std::string(value.get_string()) : json::serialize(value);
}

// The value at a JSON pointer, such as "/resources/vcpu".
std::string show(const json::value& record, std::string_view pointer) {
  json::error_code ignored;
  const json::value* value = record.find_pointer(pointer, ignored);
  return value != nullptr ? show(*value) : "-";
}

std::string ageOf(const json::value& sandbox) {
  const auto created = parseTime(getText(sandbox, "created_at"));
  if (!created) return "-";
  const Duration age = std::max<Duration>(now() - *created, 0s);
  if (age < 2min) return fmt::format("{}s", age / 1s);
  if (age < 2h) return fmt::format("{}m", age / 1min);
  return age < 48h ? fmt::format("{}h", age / 1h) : fmt::format("{}d", age / 24h);
}

Rows describe(const json::value& sandbox) {
  Rows rows;
  const auto add = [&](const char* label, const char* pointer) {
    rows.push_back({label, show(sandbox, pointer)});
  };
  add("ID", "/id");
  add("Name", "/name");
  add("State", "/state");
  for (const auto& condition : sandbox.at("conditions").as_array()) {
    if (condition.at("condition_type") == "ready" &&
        condition.at("reason") != sandbox.at("state")) {
      rows.push_back({"Reason", show(condition, "/reason") + ": " + show(condition, "/message")});
    }
  }
  add("Template", "/template");
  add("VMM", "/vmm");
  add("Isolation", "/isolation");
  add("vCPUs", "/effective_resources/vcpu");
  add("Memory (MiB)", "/effective_resources/memory_mib");
  add("Disk (MiB)", "/effective_resources/disk_mib");
  add("Created", "/created_at");
  add("Idle timeout", "/idle_timeout");
  add("Idle action", "/idle_action");
  for (const auto& [key, value] : sandbox.at("metadata").as_object()) {
    rows.push_back({"Metadata", std::string(key) + "=" + show(value)});
  }
  return rows;
}

Task<json::value> changeSandbox(ApiClient& api, const std::string& verb,
                                const std::string& reference) {
  const std::string id = co_await api.findSandbox(reference);
  const Activity activity(verb + " " + id);
  if (verb == "rm") co_return co_await api.perform("DELETE", "/sandboxes/" + id);
  co_return co_await api.perform("POST", "/sandboxes/" + id + ":" + verb);
}

std::vector<std::string> sandboxMadeBy(const json::value& operation) {
  return {"/sandboxes/" + getText(operation, "target_id")};
}

}  // namespace

json::object SandboxOptions::request() const {
  json::object resources;
  if (vcpu) resources["vcpu"] = *vcpu;
  if (memoryMib) resources["memory_mib"] = *memoryMib;
  if (diskMib) resources["disk_mib"] = *diskMib;
  json::object body{{"template", templateName},
                    {"resources", std::move(resources)},
                    {"env", json::value_from(environment)},
                    {"metadata", json::value_from(metadata)}};
  if (name) body["name"] = *name;
  for (const auto& [key, value] : further) body[key] = value;
  return body;
}

Task<int> createSandbox(Api api, SandboxOptions options, bool asJson) {
  const Making making{"starting the sandbox", "/sandboxes", options.request(), sandboxMadeBy};
  const json::value operation = co_await makeOrUndo(api, making);
  const std::string id = getText(operation, "target_id");
  if (asJson) {
    printJson(co_await api->get("/sandboxes/" + id));
  } else {
    print(printable(id) + "\n");
  }
  co_return 0;
}

Task<int> listSandboxes(Api api, std::optional<std::string> state, bool asJson) {
  const std::string filter = state ? "&state=" + http::percentEncode(*state) : "";
  const json::array sandboxes = co_await api->listSandboxes(filter);
  if (asJson) {
    printJson(sandboxes);
    co_return 0;
  }
  Rows rows{{"ID", "STATE", "TEMPLATE", "VCPU", "MEMORY", "AGE", "NAME"}};
  for (const auto& sandbox : sandboxes) {
    rows.push_back({show(sandbox, "/id"), show(sandbox, "/state"), show(sandbox, "/template"),
                    show(sandbox, "/effective_resources/vcpu"),
                    show(sandbox, "/effective_resources/memory_mib"), ageOf(sandbox),
                    show(sandbox, "/name")});
  }
  print(formatTable(rows));
  if (sandboxes.empty() && !state && isatty(STDOUT_FILENO) != 0) {
    complain("there are no sandboxes yet; `sandlot create` starts one");
  }
  co_return 0;
}

Task<int> inspectSandbox(Api api, std::string reference, bool console, bool asJson) {
  const std::string id = co_await api->findSandbox(reference);
  if (console) {
    std::string text = co_await api->download("/sandboxes/" + id + "/console");
    std::erase(text, '\r');
    print(printable(text, "\n\t"));
    co_return 0;
  }
  const json::value sandbox = co_await api->get("/sandboxes/" + id);
  print(asJson ? formatJson(sandbox) + "\n" : formatTable(describe(sandbox)));
  co_return 0;
}

Task<int> changeSandboxes(Api api, std::string verb, std::vector<std::string> references,
                          bool asJson) {
  json::array operations;
  for (const std::string& reference : references) {
    try {
      operations.push_back(co_await changeSandbox(*api, verb, reference));
    } catch (const Error& error) {
      complain(references.size() > 1 ? printable(reference) + ": " + error.what() : error.what());
    }
  }
  // Only now, so that a closed pipe cannot leave some of them unchanged.
  if (asJson) {
    printJson(operations);
  } else {
    for (const auto& operation : operations) print(printable(show(operation, "/target_id")) + "\n");
  }
  co_return operations.size() == references.size() ? 0 : exit_code::kFailure;
}

Task<> discardSandbox(Api api, std::string id) {
  try {
    co_await api->perform("DELETE", "/sandboxes/" + id);
  } catch (const Error& error) {
    if (error.code() != Code::NotFound) complain("cannot delete " + id + ": " + error.what());
  }
}

Task<int> execInSandbox(Api api, std::string reference, CommandOptions command) {
  const std::string id = co_await api->findSandbox(reference);
  catchStopSignals();
  try {
    co_return co_await runAttached(api, id, command);
  } catch (const Error& error) {
    const std::string_view remedy = error.detail("wake");
    if (remedy.empty()) throw;
    throw Error(error.code(),
                fmt::format("the sandbox is {}; first run `sandlot {} {}`", error.detail("state"),
                            remedy.substr(remedy.rfind(':') + 1), id));
  }
}

}  // namespace sandlot::cli
