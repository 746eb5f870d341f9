#include "control/builds/builds.h"

#include <fmt/format.h>

#include "base/text.h"
#include "control/builds/origins.h"
#include "control/network/policies.h"
#include "control/templates.h"
#include "image/depot.h"
#include "image/host_disk.h"
#include "node/builder/builder.h"
#include "node/builder/limits.h"
#include "store/objects/objects.h"

namespace sandlot::control {
namespace {

constexpr int kLogFormat = 1;
constexpr ptrdiff_t kMaxUnfinished = 32;  // For each organization.

using Entries = std::vector<BuildLogEntry>;

void requireWithinLimits(const image::BuildPlan& plan) {
  using node::build::kMaxStages;
  using node::build::kMaxSteps;
  size_t steps = 0;
  for (const image::Stage& stage : plan.stages) steps += stage.steps.size();
  if (plan.stages.empty() || plan.stages.size() > kMaxStages || steps > kMaxSteps) {
    throw Error(Code::InvalidRequest,
                fmt::format("a build may have 1 to {} stages and {} steps, and this one has {} and "
                            "{}; join steps, or build a part as a template of its own",
                            kMaxStages, kMaxSteps, plan.stages.size(), steps));
  }
}

void writeLog(const fs::path& path, const Entries& entries) {
  json::array rows;
  for (const BuildLogEntry& entry : entries) {
    rows.push_back(json::array{toMicroseconds(entry.time), log::kLevelNames[entry.level],
                               entry.step, entry.message});
  }
  image::makeDurableFolder(path.parent_path());
  writeDocument(path, kLogFormat, {{"entries", std::move(rows)}});
}

Entries entriesOf(const std::optional<json::value>& document) {
  Entries entries;
  if (!document) return entries;
  for (const json::value& row : document->at("entries").as_array()) {
    const auto text = [&](size_t index) { return json::value_to<std::string>(row.at(index)); };
    entries.push_back({fromMicroseconds(row.at(0).as_int64()),
                       log::kLevelNames.find(text(1)).value_or(log::Level::Info), text(2),
                       text(3)});
  }
  return entries;
}

std::string logKey(const std::string& id) { return std::string(kBuildLogPrefix) + id; }

}  // namespace

BuildLogPage logPageOf(const std::vector<BuildLogEntry>& entries, size_t offset, size_t limit,
                       bool ended) {
  const auto rest = std::span(entries).subspan(std::min(offset, entries.size()));
  const auto page = rest.first(std::min(limit, rest.size()));
  return {{page.begin(), page.end()}, ended && page.size() == rest.size()};
}

struct Builds::Running {
  enum class Phase { Waiting, Building, Publishing, Ended };

  BuildRequest request;
  uint64_t number = 0;
  Phase phase = Phase::Waiting;
  BuildStatus status;
  std::shared_ptr<node::BuildLog> log = std::make_shared<node::BuildLog>();
  std::stop_source stop;
  BuildState stoppedAs = BuildState::Cancelled;
  std::string stopReason;

  void requestStop(BuildState state, std::string reason) {
    if (phase >= Phase::Publishing || stop.stop_requested()) return;
    stoppedAs = state;
    stopReason = std::move(reason);
    stop.request_stop();
  }
};

Builds::Builds(node::Builder& builder, image::Images& images, Templates& templates,
               NetworkPolicies& policies, const fs::path& dataDir, BuildOptions options)
    : builder_(builder),
      images_(images),
      templates_(templates),
      policies_(policies),
      folder_(dataDir / "builds"),
      options_(options),
      uploads_(folder_ / "uploads-1", options.uploadsMib * vmm::kMib) {}

Builds::~Builds() = default;

void Builds::joinFleet(image::Depot& depot) {
  depot_ = &depot;
  uploads_.joinFleet(depot);
}

void Builds::start(BuildRequest request) {
  if (closed_) throw Error(Code::ServiceUnavailable, "the server is shutting down");
  requireWithinLimits(request.plan);
  if (running_.contains(request.id)) throw Error(Code::Conflict, "the build has begun already");
  const auto isTenants = [&](const auto& other) {
    return other.second->request.organizationId == request.organizationId;
  };
  if (std::ranges::count_if(running_, isTenants) >= kMaxUnfinished) {
    throw Error(
        Code::QuotaExceeded,
        fmt::format("an organization may have {} unfinished builds; wait for one, or cancel it",
                    kMaxUnfinished));
  }
  const auto build = std::make_shared<Running>();
  build->request = std::move(request);
  build->number = ++lastNumber_;
  running_[build->request.id] = build;
  spawn(run(build));
}

Task<bool> Builds::cancel(std::string id) {
  const auto found = running_.find(id);
  if (found == running_.end()) co_return false;
  const auto build = found->second;
  build->requestStop(BuildState::Cancelled, "the build was cancelled");
  changed_.notify();
  while (build->phase != Running::Phase::Ended) co_await changed_.wait();
  co_return build->status.state == BuildState::Cancelled;
}

Task<BuildLogPage> Builds::log(std::string id, size_t offset, size_t limit, Deadline deadline) {
  const auto found = running_.find(id);
  if (found == running_.end()) {
    auto document = co_await offload([&] { return readDocument(logFile(id), kLogFormat); });
    std::optional<std::string> shared;
    if (!document && depot_ != nullptr) shared = co_await depot_->objects().read(logKey(id));
    co_return co_await offload([&] {
      if (shared) document = json::parse(*shared);
      return logPageOf(entriesOf(document), offset, limit, true);
    });
  }
  const auto build = found->second;
  const auto ended = [&] { return build->phase == Running::Phase::Ended; };
  for (bool inTime = true; inTime && !ended() && build->log->entries().size() <= offset;) {
    inTime = co_await build->log->changed().wait(deadline);
  }
  co_return logPageOf(build->log->entries(), offset, limit, ended());
}

Task<> Builds::shareLog(std::string id) {
  const bool isHere = co_await offload([&] { return fs::exists(logFile(id)); });
  if (!isHere) co_return;
  co_await depot_->objects().upload(logKey(id), logFile(id));
  co_await forget(id);
}

Task<> Builds::forget(std::string id) {
  co_await offload([&] { removeQuietly(logFile(id)); });
}

Task<> Builds::close() {
  closed_ = true;
  for (const auto& [id, build] : running_) {
    build->requestStop(BuildState::Failed, std::string(kServerStopped));
  }
  changed_.notify();
  while (!running_.empty()) co_await changed_.wait();
}

// The tenant with the fewest builds under way goes first, and then the build that came first.
bool Builds::isNext(const Running& build) const {
  std::map<std::string, int64_t> active;
  int64_t total = 0;
  for (const auto& [id, other] : running_) {
    if (other->phase == Running::Phase::Waiting) continue;
    ++active[other->request.organizationId];
    ++total;
  }
  const auto rank = [&](const Running& one) {
    return std::pair(active[one.request.organizationId], one.number);
  };
  return total < options_.concurrent &&
         std::ranges::none_of(
             running_,
             [&](const auto& other) {
               return other.second->phase == Running::Phase::Waiting &&
                      rank(*other.second) < rank(build);
             });
}

Task<> Builds::run(std::shared_ptr<Running> build) {
  for (const std::string& warning : build->request.plan.warnings) {
    build->log->say(node::kBaseStep, warning, log::Level::Warning);
  }
  if (!isNext(*build)) build->log->say(node::kBaseStep, "Waiting for other builds to end");
  while (!isNext(*build) && !build->stop.stop_requested()) co_await changed_.wait();
  build->phase = Running::Phase::Building;
  changed_.notify();
  spawn(watch(build));
  const auto failure = co_await attempt(execute(build));
  build->phase = Running::Phase::Publishing;
  const auto unrecorded = co_await attempt(conclude(build, failure));
  if (unrecorded)
    log::error("cannot record the end of {}: {}", build->request.id, unrecorded->what());
  build->phase = Running::Phase::Ended;
  running_.erase(build->request.id);
  build->log->changed().notify();
  changed_.notify();
}

Task<> Builds::watch(std::shared_ptr<Running> build) {
  const Deadline deadline = after(options_.timeout);
  const std::string reason =
      fmt::format("the build took more than its limit of {} s, which is [builds] timeout",
                  wholeSeconds(options_.timeout));
  // Once the build has ended, this object may be gone.
  for (bool inTime = true; inTime && build->phase == Running::Phase::Building;) {
    inTime = co_await build->log->changed().wait(deadline);
    inTime = inTime && std::chrono::steady_clock::now() < deadline;
  }
  build->requestStop(BuildState::Failed, reason);
}

Task<> Builds::execute(std::shared_ptr<Running> build) {
  BuildRequest& request = build->request;
  const Templates::Hold hold = templates_.hold();
  const Origins origins{
      images_, templates_, uploads_, request.organizationId, *build->log, build->stop.get_token()};
  node::BuildJob job{
      .organizationId = request.organizationId,
      .name = request.name,
      .plan = std::move(request.plan),
      .network = request.network,
      .diskBytes = options_.diskMib * vmm::kMib,
      .obtainOrigin = [&](const image::Origin& origin) { return origins.obtain(origin); },
      .findUpload = [&](const std::string& key) { return origins.findUpload(key); },
      .stop = origins.stop,
      .log = build->log};
  job.policy = co_await policies_.compile(request.organizationId, request.network);
  const image::Release release = co_await builder_.build(std::move(job));
  if (build->stop.stop_requested()) throw Error(Code::OperationFailed, build->stopReason);
  build->phase = Running::Phase::Publishing;
  co_await request.publish(release);
  build->status.releaseDigest = release.digest;
  build->log->say(node::kFinalStep, fmt::format("Built {}@{}", release.name, release.digest));
}

Task<> Builds::conclude(std::shared_ptr<Running> build, std::optional<Error> failure) {
  BuildStatus& status = build->status;
  status.state = BuildState::Succeeded;
  if (failure) {
    const bool stopped = build->stop.stop_requested();
    const std::string_view step = failure->detail("step");
    status.state = stopped ? build->stoppedAs : BuildState::Failed;
    status.failedStep = step.empty() ? node::kFinalStep : step;
    status.error = validUtf8(stopped ? build->stopReason : failure->what());
    build->log->say(status.failedStep, status.error, log::Level::Error);
    const std::string output = build->log->lastOutput(status.failedStep);
    // The error of a start or ready command has its output already.
    if (!stopped && !output.empty() && status.failedStep != node::kFinalStep) {
      status.error += "\n" + output;
    }
  }
  // A full disk must not keep the outcome from being recorded.
  const auto unkept = co_await attempt(
      offload([&] { writeLog(logFile(build->request.id), build->log->entries()); }));
  if (unkept) log::warning("cannot keep the log of {}: {}", build->request.id, unkept->what());
  co_await build->request.ended(status);
}

fs::path Builds::logFile(const std::string& id) const { return folder_ / "logs" / (id + ".json"); }

}  // namespace sandlot::control
