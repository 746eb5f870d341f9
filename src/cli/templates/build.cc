#include "cli/templates/build.h"

#include <unistd.h>

#include <array>

#include "cli/job.h"
#include "cli/output.h"
#include "http/sse.h"

namespace sandlot::cli {
namespace {

constexpr Duration kCancelTime = 60s;

// Shared with tasks that go on when the user stops waiting for them.
struct Watched {
  Api api;
  std::string path;   // Of the template's builds, and then of this one.
  json::value build;  // As last heard.
  std::string lastEventId;
  bool ended = false;
};

void show(const json::value& entry) {
  const std::string level = getText(entry, "level");
  if (level == "debug") return;
  const std::string line =
      fmt::format("[{}] {}{}", getText(entry, "step"), level == "info" ? "" : level + ": ",
                  getText(entry, "message"));
  writeOutput(STDERR_FILENO, printable(line, "\t") + "\n");
}

Task<> begin(std::shared_ptr<Watched> watched, json::object request) {
  watched->build = co_await watched->api->send("POST", watched->path, std::move(request));
  watched->path += "/" + getText(watched->build, "id");
}

Task<> readLog(Watched& watched) {
  const auto call = co_await watched.api->startEvents(watched.path + "/logs", watched.lastEventId);
  co_await call->end();
  co_await watched.api->awaitSuccess(*call);
  http::EventReader events;
  std::array<char, 16 << 10> buffer{};
  while (!watched.ended) {
    const size_t count = co_await call->read(buffer);
    if (count == 0) throw Error(Code::ServiceUnavailable, "the build's log ended early");
    events.feed({buffer.data(), count});
    while (const auto event = events.next()) {
      if (event->name == "log") {
        show(json::parse(event->data));
        watched.lastEventId = event->id;
      } else if (event->name == "ended") {
        watched.build = json::parse(event->data);
        watched.ended = true;
      }
    }
  }
}

// Proxies cut long streams, so it is taken up again for as long as that brings something new.
Task<> follow(std::shared_ptr<Watched> watched) {
  for (unsigned fruitless = 0; !watched->ended;) {
    const std::string before = watched->lastEventId;
    const auto failure = co_await attempt(readLog(*watched));
    fruitless = watched->lastEventId == before ? fruitless + 1 : 0;
    if (failure && (fruitless == 3 || isClosedOutput(*failure))) throw Error(*failure);
  }
}

Task<> cancel(std::shared_ptr<Watched> watched) {
  watched->build = co_await watched->api->send("POST", watched->path + ":cancel");
}

// Returns the signal that cancelled it, or 0.
Task<int> run(std::shared_ptr<Watched> watched, json::object request) {
  catchStopSignals();
  Job beginning(begin(watched, std::move(request)));
  int signal = co_await beginning.wait();
  if (signal == 0) {
    Job following(follow(watched));
    signal = co_await following.wait();
    if (signal == 0) co_return 0;
  }
  complain("cancelling the build");
  if (watched->build.is_null()) co_await beginning.wait(after(kCancelTime));
  if (watched->build.is_null()) co_return signal;
  Job cancelling(cancel(watched));
  co_await cancelling.wait(after(kCancelTime));
  co_return signal;
}

}  // namespace

std::string templatePath(const std::string& name) {
  return "/templates/" + http::percentEncode(name);
}

Task<int> buildTemplate(Api api, BuildOptions options, bool asJson) {
  json::object request = co_await prepareBuild(api, options);
  const auto watched = std::make_shared<Watched>();
  watched->api = api;
  watched->path = templatePath(options.name) + "/builds";
  const int signal = co_await run(watched, std::move(request));
  const json::value& build = watched->build;
  if (build.is_null()) co_return exit_code::afterSignal(signal);

  if (asJson) printJson(build);
  const std::string state = getText(build, "state");
  if (state == "succeeded") {
    const std::string release = getText(build, "template") + "@" + getText(build, "content_hash");
    if (!asJson) print(printable(release) + "\n");
    co_return 0;
  }
  if (state == "failed") {
    complain("the build failed: " + getOptional<std::string>(build, "error").value_or(""));
  } else {
    complain(state == "canceled" ? "the build was cancelled" : "the build may still be running");
  }
  co_return signal != 0 ? exit_code::afterSignal(signal) : exit_code::kFailure;
}

}  // namespace sandlot::cli
