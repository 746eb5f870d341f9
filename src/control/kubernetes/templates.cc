// A SandboxTemplate's status is all that is remembered of it, so any leader can go on from there:
//
//   Pending   Its spec is to be built. `buildId` is the template's last build from before, so a
//             newer one was started by a leader that did not live to say so.
//   Building  `buildId` is under way.
//   Ready or Failed, until the spec changes.

#include <fmt/format.h>

#include <set>

#include "control/kubernetes/backoff.h"
#include "control/kubernetes/reconcilers.h"

namespace sandlot::control::kubernetes {
namespace {

constexpr Duration kTemplateRecheck = 2s;

bool isObserved(const json::value& resource) {
  return numberAt(resource, "/status/observedGeneration") ==
         numberAt(resource, "/metadata/generation");
}

bool isSettled(const json::value& resource) {
  const std::string phase = textAt(resource, "/status/phase");
  return isObserved(resource) && (phase == "Ready" || phase == "Failed");
}

json::value settledOrNot(const json::value& resource) { return json::value(isSettled(resource)); }

json::object buildRequestOf(const json::value& spec) {
  json::object request;
  const auto copy = [&](std::string_view pointer, json::object& to, std::string_view name) {
    if (const json::value& value = valueAt(spec, pointer); !value.is_null()) to[name] = value;
  };
  copy("/image", request, "image");
  copy("/dockerfile", request, "dockerfile");
  copy("/startCommand", request, "start_command");
  copy("/readyCommand", request, "ready_command");
  copy("/tags", request, "tags");
  json::object resources;
  copy("/resources/vcpu", resources, "vcpu");
  copy("/resources/memoryMiB", resources, "memory_mib");
  copy("/resources/diskMiB", resources, "disk_mib");
  if (!resources.empty()) request["resources"] = resources;
  return request;
}

// Takes one resource to Ready or Failed.
class TemplateWorker {
 public:
  TemplateWorker(const Term& term, Peer& gateway, std::string collection, std::string name)
      : term_(term),
        gateway_(gateway),
        collection_(std::move(collection)),
        name_(std::move(name)),
        builds_(fmt::format("/v1/templates/{}/builds", http::percentEncode(name_))) {}

  Task<> run() {
    Backoff backoff("reconcile the SandboxTemplate " + name_);
    while (!isDone_ && !term_.stop.stop_requested()) {
      const auto failure = co_await attempt(step());
      if (failure) co_await backoff.waitAfter(*failure, term_.stop);
      if (!failure) backoff.reset();
    }
  }

 private:
  Task<> step() {
    try {
      // Not the mirror's copy: acting on an older status would start a second build.
      resource_ = co_await term_.server.get(collection_ + "/" + name_, term_.stop);
    } catch (const Error& error) {
      if (error.code() != Code::NotFound) throw;
      isDone_ = true;
    }
    isDone_ = isDone_ || isSettled(resource_);
    if (isDone_) co_return;
    if (!isObserved(resource_)) co_return co_await beginGeneration();
    if (textAt(resource_, "/status/phase") == "Building") co_return co_await awaitBuild();
    const auto failure = co_await attempt(startBuild());
    if (!failure) co_return;
    co_await report("Pending", buildId(), "Waiting", failure->what());
    throw Error(*failure);
  }

  Task<> beginGeneration() {
    const json::value newest = co_await newestBuild();
    const std::string id = textAt(newest, "/id");
    const std::string phase = textAt(resource_, "/status/phase");
    // If an earlier spec's build ended last, the tags would be left on its release.
    std::string outdated = phase == "Building" ? buildId() : "";
    if (phase == "Pending" && id != buildId()) outdated = id;
    if (!outdated.empty()) {
      const Request cancel{.method = "POST", .target = builds_ + "/" + outdated + ":cancel"};
      co_await sendUnlessGone(cancel);
    }
    co_await report("Pending", id, "Starting", "the build is about to start");
  }

  Task<> startBuild() {
    json::value build = co_await newestBuild();
    const std::string state = textAt(build, "/state");
    const bool wasStarted =
        textAt(build, "/id") != buildId() && (state == "building" || state == "succeeded");
    std::optional<Error> refused;
    try {
      const Request start{"POST", builds_, buildRequestOf(valueAt(resource_, "/spec"))};
      if (!wasStarted) build = co_await gateway_.send(start, term_.stop);
    } catch (const Error& error) {
      if (error.code() != Code::InvalidRequest && error.code() != Code::Conflict) throw;
      refused = error;
    }
    if (refused) co_return co_await report("Failed", "", "InvalidSpec", refused->what());
    co_await report("Building", textAt(build, "/id"), "Building", "the build is under way");
  }

  Task<> awaitBuild() {
    const Request poll{.target = builds_ + "/" + buildId(),
                       .prefer = fmt::format("wait={}", wholeSeconds(kTemplateRecheck))};
    const json::value build = co_await sendUnlessGone(poll);
    const std::string state = textAt(build, "/state");
    if (build.is_null()) {
      co_await report("Failed", buildId(), "BuildFailed", "the build's record has been removed");
    } else if (state == "succeeded") {
      co_await report("Ready", buildId(), "Built", "the template is built",
                      textAt(build, "/content_hash"));
    } else if (state == "failed" || state == "canceled") {
      co_await report("Failed", buildId(), "BuildFailed", textAt(build, "/error"));
    } else {
      co_await rest(kTemplateRecheck / 10, term_.stop);
    }
  }

  Task<json::value> newestBuild() {
    const Request list{.target = builds_ + "?limit=1"};
    const json::value page = co_await sendUnlessGone(list);
    co_return valueAt(page, "/data/0");
  }

  // Null in place of a 404.
  Task<json::value> sendUnlessGone(const Request& request) {
    try {
      co_return co_await gateway_.send(request, term_.stop);
    } catch (const Error& error) {
      if (error.code() != Code::NotFound) throw;
    }
    co_return json::value();
  }

  // With no digest, the earlier one stays, as that release does.
  Task<> report(std::string_view phase, const std::string& id, const std::string& reason,
                const std::string& message, std::string_view digest = "") {
    json::object status{{"phase", phase}};
    const std::string earlier = textAt(resource_, "/status/digest");
    if (!id.empty()) status["buildId"] = id;
    if (digest.empty()) digest = earlier;
    if (!digest.empty()) status["digest"] = digest;
    if (phase == "Failed") status["error"] = message;
    return writeStatus(term_, collection_, resource_, status, {phase == "Ready", reason, message});
  }

  std::string buildId() const { return textAt(resource_, "/status/buildId"); }

  Term term_;
  Peer& gateway_;
  std::string collection_;
  std::string name_;
  std::string builds_;
  json::value resource_;
  bool isDone_ = false;
};

using Names = std::set<std::string>;

Task<> workOn(Term term, Peer& gateway, std::string collection, std::string name,
              std::shared_ptr<Names> busy) {
  TemplateWorker worker(term, gateway, std::move(collection), name);
  co_await worker.run();
  busy->erase(name);
}

}  // namespace

Task<> reconcileTemplates(Term term, Peer& gateway) {
  const auto mirror =
      Mirror::open(term.server, term.resources + "/sandboxtemplates", term.stop, settledOrNot);
  const auto busy = std::make_shared<Names>();
  while (true) {
    // A worker may end just as its resource changes.
    const Deadline next = busy->empty() ? kNever : after(kTemplateRecheck);
    const bool isLeading = co_await mirror->next(next);
    if (!isLeading) co_return;
    for (const auto& [name, settled] : mirror->objects()) {
      if (settled.as_bool() || !busy->insert(name).second) continue;
      spawn(workOn(term, gateway, mirror->path(), name, busy));
    }
  }
}

}  // namespace sandlot::control::kubernetes
