#include <atomic>
#include <csignal>

#include "cli/server.h"
#include "image/built_in.h"

namespace sandlot::cli {
namespace {

// Why the server should stop: a signal, or a failure that keeps it from ever being ready.
struct StopRequest {
  bool made = false;
  bool startIsWaiting = false;
  std::optional<Error> failure;
  Signal changed;
};

// Set by SIGUSR1, which a service manager sends for a restart.
std::atomic<bool> isRestarting = false;

void stopForRestart(int) {
  isRestarting = true;
  std::raise(SIGTERM);
}

// The wait may be inside a call that nothing can interrupt.
void leaveIfOnlyWaiting(const StopRequest& request) {
  if (!request.made || !request.startIsWaiting) return;
  log::info("stopping before it has started");
  _Exit(0);
}

Task<> stopOnSignal(std::shared_ptr<StopRequest> request) {
  co_await stopSignal();
  request->made = true;
  request->changed.notify();
  leaveIfOnlyWaiting(*request);
  co_await stopSignal();
  log::warning("a second signal: leaving at once, and the next start takes over from here");
  _Exit(1);
}

Task<> stopIfUnready(Server& server, std::shared_ptr<StopRequest> request) {
  const auto failure = co_await attempt(server.ready());
  if (request->made) co_return;
  if (!failure) co_return log::info("ready");
  request->failure = failure;
  request->made = true;
  request->changed.notify();
}

std::string_view fateOfSandboxes(const Settings& settings) {
  if (settings.keepRunning || !settings.runsVms()) return "the sandboxes keep running";
  return settings.isInFleet() ? "moving the sandboxes to other nodes first"
                              : "suspending the sandboxes first";
}

}  // namespace

Task<int> serve(Settings settings) {
  log::setFormat(settings.logFormat);
  const auto request = std::make_shared<StopRequest>();
  spawn(stopOnSignal(request));
  std::signal(SIGUSR1, stopForRestart);
  const std::function<void(bool)> onWaiting = [request](bool isWaiting) {
    request->startIsWaiting = isWaiting;
    leaveIfOnlyWaiting(*request);
  };
  Server* server = co_await Server::start(settings, onWaiting);
  spawn(stopIfUnready(*server, request));
  while (!request->made) co_await request->changed.wait();
  if (isRestarting) {
    settings.keepRunning = true;
    server->keepRunningAtStop();
  }
  log::info("stopping; {}", fateOfSandboxes(settings));
  co_await server->stop();
  if (request->failure) throw Error(*request->failure);
  co_return 0;
}

Task<int> prepare(Settings settings) {
  image::Library cache(fs::path(), fs::absolute(settings.cacheDir));
  co_await image::obtainKernel(cache);
  co_await image::obtainBaseTemplate(cache);
  co_return 0;
}

}  // namespace sandlot::cli
