#include <unistd.h>

#include "cli/activity.h"
#include "cli/commands.h"
#include "cli/embedded/server.h"
#include "cli/job.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

// If this program is killed, the server deletes its sandbox after this long.
constexpr std::string_view kAbandonedAfter = "60s";
// A delete that the server has accepted ends without us.
constexpr Duration kDeleteTime = 30s;
constexpr Duration kUsualStartTime = 3s;

struct Run {
  Api api;
  SandboxOptions sandbox;
  CommandOptions command;
  bool hasOwnServer = false;
  int exitCode = 0;
};

Task<> awaitCreated(Api api, json::value accepted) { co_await api->awaitOperation(accepted); }

// Keeps the answer for a caller that may have stopped waiting.
Task<> requestSandbox(Api api, json::object request, std::shared_ptr<json::value> accepted) {
  request["idle_timeout"] = kAbandonedAfter;
  request["idle_action"] = "delete";
  *accepted = co_await api->send("POST", "/sandboxes", request);
}

// False if a signal came first.
Task<bool> completes(Run& run, Job& job) {
  const int signal = co_await job.wait();
  if (signal != 0) run.exitCode = exit_code::afterSignal(signal);
  co_return signal == 0;
}

Task<> useSandbox(Run& run, const json::value& accepted) {
  Job creating(awaitCreated(run.api, accepted));
  std::optional<Activity> activity;
  // A private server may be building a template, which prints its own progress.
  if (!run.hasOwnServer) activity.emplace("starting the sandbox");
  const bool created = co_await completes(run, creating);
  activity.reset();
  if (!created) co_return;
  run.exitCode = co_await runAttached(run.api, getText(accepted, "sandbox_id"), run.command);
}

Task<> runOnServer(Run& run) {
  const auto accepted = std::make_shared<json::value>();
  Job requesting(requestSandbox(run.api, run.sandbox.request(), accepted));
  const bool wanted = co_await completes(run, requesting);
  std::optional<Error> failure;
  if (wanted) {
    failure = co_await attempt(useSandbox(run, *accepted));
  } else {
    co_await requesting.wait(after(kDeleteTime));
  }
  if (!accepted->is_null()) {
    Job deleting(discardSandbox(run.api, getText(*accepted, "sandbox_id")));
    co_await deleting.wait(after(kDeleteTime));
  }
  if (failure) throw Error(*failure);
}

Task<> useEmbedded(Run& run, Server& server) {
  run.api = std::make_shared<ApiClient>(server.address());
  run.hasOwnServer = true;
  Job preparing(server.ready());
  const int signal = co_await preparing.wait(after(kUsualStartTime));
  if (signal != 0) throw interruptedBy(signal);
  if (!preparing.hasEnded() && isatty(STDERR_FILENO) != 0) {
    complain("preparing the VM that sandboxes start from; later runs skip this");
  }
  const bool ready = co_await completes(run, preparing);
  if (ready) co_await runOnServer(run);
}

}  // namespace

Task<int> runInNewSandbox(ServerFlags flags, SandboxOptions sandbox, CommandOptions command) {
  Run run{nullptr, std::move(sandbox), std::move(command)};
  const auto address = chooseServer(flags);
  catchStopSignals();
  if (address) {
    if (flags.vmm || flags.accelerator) {
      complain("--vmm and --accel do not apply: the server at " + address->url + " has its own");
    }
    run.api = std::make_shared<ApiClient>(*address);
    co_await runOnServer(run);
  } else {
    const Settings settings = loadSettings(flags);
    const std::function<Task<>(Server&)> use = [&](Server& server) {
      return useEmbedded(run, server);
    };
    co_await withEmbeddedServer(settings, use);
  }
  co_return run.exitCode;
}

}  // namespace sandlot::cli
