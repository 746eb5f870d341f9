#include "base/ids.h"
#include "cli/commands.h"
#include "cli/job.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

// If this program is killed, the server deletes its sandbox after this long.
constexpr std::string_view kAbandonedAfter = "60s";
// A delete that the server has accepted ends without us.
constexpr Duration kDeleteTime = 30s;

// A data folder for one run. It takes over one that a killed run has left, since only a server
// started on that folder can end its VM.
class ScratchFolder {
 public:
  explicit ScratchFolder(const fs::path& cacheDir) : parent_(cacheDir / "runs") {
    makePrivateFolder(parent_);
    const Fd turn = lockFile(parent_ / ".lock");
    for (const auto& entry : fs::directory_iterator(parent_)) {
      inherited_ = entry.is_directory() && claim(entry.path());
      if (inherited_) return;
    }
    const fs::path fresh = parent_ / newId("");
    makePrivateFolder(fresh);
    claim(fresh);
  }

  ~ScratchFolder() {
    try {
      const Fd turn = lockFile(parent_ / ".lock");
      removeQuietly(path_);
    } catch (const Error& error) {
      complain(error.what());
    }
  }

  const fs::path& path() const { return path_; }
  bool inherited() const { return inherited_; }

 private:
  bool claim(const fs::path& folder) {
    path_ = folder;
    lock_ = tryLockFile(folder / "run.lock");
    return lock_.has_value();
  }

  fs::path parent_;
  fs::path path_;
  std::optional<Fd> lock_;
  bool inherited_ = false;
};

struct Run {
  Api api;
  SandboxOptions sandbox;
  CommandOptions command;
  int exitCode = 0;
};

Task<> awaitCreated(Api api, json::value accepted) { co_await api->awaitOperation(accepted); }

Task<> deleteSandbox(Api api, std::string id) {
  try {
    co_await api->perform("DELETE", "/sandboxes/" + id);
  } catch (const Error& error) {
    if (error.code() != Code::NotFound) complain("cannot delete " + id + ": " + error.what());
  }
}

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
  const bool created = co_await completes(run, creating);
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
    Job deleting(deleteSandbox(run.api, getText(*accepted, "sandbox_id")));
    co_await deleting.wait(after(kDeleteTime));
  }
  if (failure) throw Error(*failure);
}

Task<> useEmbedded(Run& run, Server& server, bool inherited) {
  run.api = std::make_shared<ApiClient>(server.address());
  if (inherited) {
    const json::array leftovers = co_await run.api->listSandboxes();
    for (const auto& sandbox : leftovers) co_await deleteSandbox(run.api, getText(sandbox, "id"));
  }
  Job preparing(server.ready());
  const bool ready = co_await completes(run, preparing);
  if (ready) co_await runOnServer(run);
}

Task<> runEmbedded(Run& run, Settings settings) {
  const ScratchFolder folder(settings.cacheDir);
  settings.dataDir = folder.path();
  settings.listen = settings.dataListen = "127.0.0.1:0";
  settings.tlsCertificate = settings.tlsKey = fs::path();
  settings.keepRunning = false;
  settings.pools.clear();
  settings.leaveFleet();
  settings.logLevel = log::Level::Warning;
  log::setLevel(settings.logLevel);
  Server* server = co_await Server::start(settings);
  const auto failure = co_await attempt(useEmbedded(run, *server, folder.inherited()));
  co_await server->stop();
  if (failure) throw Error(*failure);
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
    co_await runEmbedded(run, settings);
  }
  co_return run.exitCode;
}

}  // namespace sandlot::cli
