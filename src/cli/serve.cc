#include "cli/server.h"
#include "image/built_in.h"

namespace sandlot::cli {
namespace {

// Why the server should stop: a signal, or a failure that keeps it from ever being ready.
struct StopRequest {
  bool made = false;
  std::optional<Error> failure;
  Signal changed;
};

Task<> stopOnSignal(std::shared_ptr<StopRequest> request) {
  co_await stopSignal();
  request->made = true;
  request->changed.notify();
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

}  // namespace

Task<int> serve(Settings settings) {
  const auto request = std::make_shared<StopRequest>();
  spawn(stopOnSignal(request));
  Server* server = co_await Server::start(settings);
  spawn(stopIfUnready(*server, request));
  while (!request->made) co_await request->changed.wait();
  log::info("stopping; {}",
            settings.keepRunning ? "the sandboxes keep running" : "suspending the sandboxes first");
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
