#pragma once

#include "cli/api_client.h"

// The commands that are clients of a server. Each returns an exit code.
namespace sandlot::cli {

namespace exit_code {
inline constexpr int kFailure = 1;
inline constexpr int kUsage = 2;
// For `run`, `exec` and `shell`, as env(1) and timeout(1) have them.
inline constexpr int kTimedOut = 124;
inline constexpr int kOwnFailure = 125;
inline constexpr int kNoProgram = 127;
constexpr int afterSignal(int number) { return 128 + number; }
}  // namespace exit_code

struct SandboxOptions {
  std::string templateName = "base";
  std::optional<std::string> name;
  std::optional<int64_t> vcpu;
  std::optional<int64_t> memoryMib;
  std::optional<int64_t> diskMib;
  StringMap environment;
  StringMap metadata;
  json::object further;  // More fields of the request.

  json::object request() const;
};

struct CommandOptions {
  std::vector<std::string> arguments;
  std::optional<std::string> user;
  std::optional<std::string> cwd;
  std::optional<std::string> timeout;
  StringMap environment;
  bool terminal = false;  // Give it one, tied to this program's.
};

using Api = std::shared_ptr<ApiClient>;

Task<int> printEnvironment(Settings settings, bool asJson);
Task<int> createSandbox(Api api, SandboxOptions options, bool asJson);
Task<int> listSandboxes(Api api, std::optional<std::string> state, bool asJson);
Task<int> inspectSandbox(Api api, std::string reference, bool console, bool asJson);
// The verb is "rm" or one of the API's actions. A failure on one sandbox does not stop the rest.
Task<int> changeSandboxes(Api api, std::string verb, std::vector<std::string> references,
                          bool asJson);
Task<int> execInSandbox(Api api, std::string reference, CommandOptions command);
Task<int> openShell(Api api, std::string reference);
Task<int> runInNewSandbox(ServerFlags flags, SandboxOptions sandbox, CommandOptions command);

// For cleaning up: a failure is only complained of.
Task<> discardSandbox(Api api, std::string id);
// Runs a command with this program's input, output and signals. See catchStopSignals().
Task<int> runAttached(Api api, std::string sandboxId, CommandOptions command);

}  // namespace sandlot::cli
