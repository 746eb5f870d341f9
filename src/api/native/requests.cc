#include "api/native/requests.h"

#include <fmt/format.h>

#include "api/native/auto_lifecycle.h"
#include "api/network/native_policy.h"
#include "api/refusal.h"
#include "base/text.h"
#include "control/lifecycle/settings.h"

namespace sandlot::api::native {
namespace {

constexpr size_t kMaxKeyBytes = 128;
constexpr size_t kMaxArgumentBytes = 262144;

constexpr std::string_view kHexDigits = "0123456789abcdef";

// Whether it has 1 to `most` characters, each a letter, a digit or one of `extra`.
bool isWord(std::string_view text, size_t most, std::string_view extra) {
  return !text.empty() && text.size() <= most && std::ranges::all_of(text, [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           extra.find(letter) != std::string_view::npos;
  });
}

bool isTemplateReference(std::string_view text) {
  constexpr std::string_view kDigest = "@sha256:";
  const size_t end = std::min(text.find_first_of(":@"), text.size());
  if (!isWord(text.substr(0, end), 255, "._-")) return false;
  text.remove_prefix(end);
  if (text.starts_with(kDigest)) {
    text.remove_prefix(kDigest.size());
    return text.size() >= 12 && text.size() <= 64 &&
           text.find_first_not_of(kHexDigits) == std::string_view::npos;
  }
  return text.empty() || (text[0] == ':' && isWord(text.substr(1), 128, "._-") &&
                          isWord(text.substr(1, 1), 1, "_"));
}

void checkKey(std::string_view key, const Field& entry) {
  if (key.empty() || key.size() > kMaxKeyBytes || key.find('\0') != std::string_view::npos) {
    entry.refuse(fmt::format("must have a key of 1 to {} bytes, without NUL", kMaxKeyBytes));
  }
}

void checkTotal(const Field& field, size_t total, size_t most) {
  if (total > most) {
    field.refuse(fmt::format("holds {} bytes in all, and may hold at most {}", total, most));
  }
}

enum class Names { Any, Identifiers };

StringMap readEnvironment(const Field& field, Names names) {
  StringMap environment;
  if (!field) return environment;
  size_t total = 0;
  for (const auto& [key, entry] : field.entries(256)) {
    checkKey(key, entry);
    if (key.find('=') != std::string_view::npos) entry.refuse("must not have '=' in its name");
    if (names == Names::Identifiers &&
        (!isWord(key, kMaxKeyBytes, "_") || (key[0] >= '0' && key[0] <= '9'))) {
      entry.refuse("must have a name of letters, digits and '_' that does not begin with a digit");
    }
    std::string value = entry.text(8192);
    total += key.size() + value.size();
    environment.emplace(key, std::move(value));
  }
  checkTotal(field, total, 65536);
  return environment;
}

json::object readMetadata(const Field& field) {
  auto entries = field.entries(64);
  std::ranges::sort(entries, {}, &std::pair<std::string_view, Field>::first);
  json::object metadata;
  size_t total = 0;
  for (const auto& [key, entry] : entries) {
    checkKey(key, entry);
    const json::value& value = entry.value();
    if (!value.is_string() && !value.is_int64() && !value.is_bool()) {
      entry.refuseShape("must be a string, a 64-bit integer or a boolean");
    }
    total += key.size() + (value.is_string() ? entry.text(1024) : json::serialize(value)).size();
    metadata[key] = value;
  }
  checkTotal(field, total, 16384);
  return metadata;
}

store::RequestedResources readResources(const Field& field) {
  store::RequestedResources resources;
  if (!field) return resources;
  if (const Field vcpu = field["vcpu"]) resources.vcpus = vcpu.integer(1, 32);
  if (const Field memory = field["memory_mib"]) resources.memoryMib = memory.integer(512, 1 << 20);
  if (const Field disk = field["disk_mib"]) resources.diskMib = disk.integer(1, 4 << 20);
  return resources;
}

// Whichever of these is named, the node's own driver serves it.
void checkRuntime(const Field& field) {
  static constexpr auto kServed = enumNames<size_t>("firecracker", "fc", "qemu");
  static constexpr auto kOthers = enumNames<size_t>("cloud-hypervisor", "ch", "gvisor", "gv");
  if (!field) return;
  if (kOthers.find(field.anyText())) {
    throw notSupported("runtime " + quote(field.anyText())).with("field", "runtime");
  }
  field.choice(kServed);
}

std::optional<store::Expiry> readExpiry(const Field& body) {
  enum class IdleAction { Suspend, Delete };
  const Field timeout = body["idle_timeout"];
  const Field action = body["idle_action"];
  if (const Field lifecycle = body["auto_lifecycle"]) {
    if (timeout || action) lifecycle.refuse("cannot be combined with idle_timeout or idle_action");
    return std::nullopt;
  }
  const bool deletes =
      action && action.choice(enumNames<IdleAction>("suspend", "delete")) == IdleAction::Delete;
  if (!timeout) {
    if (action) action.refuse("needs an idle_timeout");
    return control::kDefaultExpiry;
  }
  return store::Expiry{.timeout = timeout.wholeSeconds(),
                       .action = deletes ? store::Action::Delete : store::Action::Suspend,
                       .wakeOnAccess = !deletes};
}

// Null stands for the template's default.
json::value readPolicyChange(const Field& change, json::object (*readPolicy)(const Field&)) {
  enum class Mode { Set, Inherit };
  const Field policy = change["policy"];
  if (change["mode"].choice(enumNames<Mode>("set", "inherit_template_default")) == Mode::Set) {
    return readPolicy(policy);
  }
  if (policy) policy.refuse("must be left out unless the mode is 'set'");
  return nullptr;
}

// What commands and :exec have in common.
std::vector<std::string> readArguments(const Field& field, size_t least) {
  std::vector<std::string> arguments;
  const std::vector<Field> items = field.items(least, 4096);
  size_t total = 0;
  for (const Field& item : items)
    total += arguments.emplace_back(item.text(kMaxArgumentBytes)).size();
  checkTotal(field, total, kMaxArgumentBytes);
  if (!items.empty() && arguments.front().empty()) items.front().refuse("must name a program");
  return arguments;
}

link::Command readProgram(const Field& body, std::vector<std::string> arguments) {
  link::Command command{.arguments = std::move(arguments)};
  if (const Field cwd = body["cwd"]) command.cwd = cwd.text(4096);
  if (const Field user = body["user"]) command.user = user.text(256);
  command.environment = readEnvironment(body["env"], Names::Identifiers);
  if (const Field timeout = body["timeout"]) command.timeout = timeout.duration();
  return command;
}

}  // namespace

control::NewSandbox readNewSandbox(const Field& body) {
  control::NewSandbox request;
  request.templateReference = body["template"].text(384);
  if (!isTemplateReference(request.templateReference)) {
    body["template"].refuse(fmt::format(
        "is {}, and must be name, name:tag or name@sha256:<12 to 64 hex digits>, as in 'base'",
        quote(request.templateReference)));
  }
  checkRuntime(body["runtime"]);
  if (const Field name = body["name"]) request.name = name.text(256);
  request.environment = readEnvironment(body["env"], Names::Any);
  if (const Field metadata = body["metadata"]) request.metadata = readMetadata(metadata);
  request.resources = readResources(body["resources"]);
  request.expiry = readExpiry(body);
  if (const Field policy = body["auto_lifecycle"])
    request.autoLifecycle = readAutoLifecycle(policy);
  if (const Field policy = body["network_policy"]) request.network = readNetworkPolicy(policy);
  if (const Field mounts = body["volume_mounts"]; mounts && !mounts.items(0, SIZE_MAX).empty()) {
    mounts.refuseAsUnsupported();
  }
  return request;
}

json::object readSandboxUpdate(const Field& body) {
  if (body["resources"]) throw notSupported("changing resources").with("field", "resources");
  json::object changes;
  if (const Field metadata = body["metadata"]) changes[control::kMetadata] = readMetadata(metadata);
  if (const Field change = body["network_policy"]) {
    changes[control::kNetwork] = readPolicyChange(change, readNetworkPolicy);
  }
  if (const Field change = body["auto_lifecycle"]) {
    changes[control::kAutoLifecycle] = readPolicyChange(change, readAutoLifecycle);
  }
  return changes;
}

link::Command readCommand(const Field& body) {
  link::Command command = readProgram(body, readArguments(body["command"], 1));
  if (const Field input = body["stdin"]) command.openStdin = input.boolean();
  if (const Field pty = body["pty"]) command.terminal = readTerminalSize(pty);
  return command;
}

link::Command readTerminal(const Field& body) {
  std::vector<std::string> arguments;
  if (const Field given = body["command"]) arguments = readArguments(given, 0);
  if (arguments.empty()) arguments.emplace_back("/bin/sh");
  link::Command command = readProgram(body, std::move(arguments));
  command.openStdin = true;
  command.terminal = body["size"] ? readTerminalSize(body["size"]) : link::TerminalSize{80, 24};
  return command;
}

link::TerminalSize readTerminalSize(const Field& size) {
  return {static_cast<uint16_t>(size.part("cols").integer(1, UINT16_MAX)),
          static_cast<uint16_t>(size.part("rows").integer(1, UINT16_MAX))};
}

int readSignal(const Field& signal) { return static_cast<int>(signal.integer(1, 64)); }

ExecRequest readExec(const Field& body) {
  ExecRequest request{readProgram(body, readArguments(body["command"], 1))};
  if (const Field pty = body["pty"]) pty.refuse("is not supported by :exec; use /commands");
  if (const Field encoding = body["encoding"]) {
    request.encoding = encoding.choice(enumNames<Encoding>("text", "base64"));
  }
  if (const Field input = body["input"]) {
    request.input =
        request.encoding == Encoding::Base64 ? input.base64() : std::string(input.anyText());
  }
  if (const Field limit = body["max_output_bytes"]) {
    request.maxOutputBytes = limit.integer(0, ExecRequest::kMaxOutputBytes);
  }
  return request;
}

}  // namespace sandlot::api::native
