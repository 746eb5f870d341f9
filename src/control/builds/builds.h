#pragma once

#include <functional>

#include "control/builds/options.h"
#include "control/builds/uploads.h"
#include "image/build_plan.h"
#include "image/release.h"
#include "node/builder/log_entry.h"

namespace sandlot::image {
class Depot;
class Images;
}  // namespace sandlot::image

namespace sandlot::node {
class Builder;
}

namespace sandlot::control {

class NetworkPolicies;
class Templates;

using node::BuildLogEntry;

inline constexpr std::string_view kServerStopped =
    "the server stopped during the build; start it again";
// In a fleet's object store. A build's id follows.
inline constexpr std::string_view kBuildLogPrefix = "build-logs/";

enum class BuildState { Building, Succeeded, Failed, Cancelled };

struct BuildStatus {
  BuildState state = BuildState::Building;  // Also while it waits for its turn.
  std::string releaseDigest;                // Once it has succeeded.
  std::string error;                        // Names the step, and ends in its last output.
  std::string failedStep;                   // As BuildLogEntry::step.
};

struct BuildRequest {
  std::string id;  // Unique, and safe as a file's name.
  std::string organizationId;
  std::string name;  // The release's.
  image::BuildPlan plan;
  json::object network;  // What its steps and its start command may reach. Empty: the default.
  // Records the release, whose base snapshot exists by now. If this throws, the build fails.
  std::function<Task<>(image::Release)> publish;
  // Called once, however it ends, before its log is complete.
  std::function<Task<>(BuildStatus)> ended;
};

struct BuildLogPage {
  std::vector<BuildLogEntry> entries;
  bool complete = false;  // The build has ended, and no entry follows these.
};

// At most `limit` of the entries, after the first `offset`. `ended` is said of their build.
BuildLogPage logPageOf(const std::vector<BuildLogEntry>& entries, size_t offset, size_t limit,
                       bool ended);

// Runs builds and keeps their logs. It keeps no other record, and checks no caller's right to an
// id. A build does not outlive its server: one that a record calls unfinished at a start has
// failed.
class Builds {
 public:
  Builds(node::Builder& builder, image::Images& images, Templates& templates,
         NetworkPolicies& policies, const fs::path& dataDir, BuildOptions options);
  ~Builds();

  // From then on, uploads and logs are shared with the other nodes.
  void joinFleet(image::Depot& depot);

  // Returns at once. A plan beyond the limits is Code::InvalidRequest, and too many unfinished
  // builds are Code::QuotaExceeded; then no callback is called.
  void start(BuildRequest request);
  // Waits until it has ended. False if it was not under way, or had begun to publish.
  Task<bool> cancel(std::string id);
  // At most `limit` entries, after the first `offset`. If there is none yet, it waits for one or
  // for the build's end, until `deadline`. An unknown build has an empty, complete log.
  Task<BuildLogPage> log(std::string id, size_t offset, size_t limit, Deadline deadline);
  // Moves the log of a build that has ended here, if there is one, to the object store.
  Task<> shareLog(std::string id);
  // Removes the log of a build that has ended.
  Task<> forget(std::string id);

  Uploads& uploads() { return uploads_; }
  uint64_t cacheBytes() const { return static_cast<uint64_t>(options_.cacheMib) << 20; }

  // Removes the uploads that have long been unused. Returns the bytes freed.
  Task<uint64_t> collectGarbage() { return uploads_.collectGarbage(); }

  // Cancels all, and waits. Later starts are refused.
  Task<> close();

 private:
  struct Running;
  Task<> run(std::shared_ptr<Running> build);
  Task<> execute(std::shared_ptr<Running> build);
  Task<> watch(std::shared_ptr<Running> build);
  Task<> conclude(std::shared_ptr<Running> build, std::optional<Error> failure);
  bool isNext(const Running& build) const;
  fs::path logFile(const std::string& id) const;

  node::Builder& builder_;
  image::Images& images_;
  Templates& templates_;
  NetworkPolicies& policies_;
  fs::path folder_;
  BuildOptions options_;
  Uploads uploads_;
  image::Depot* depot_ = nullptr;
  std::map<std::string, std::shared_ptr<Running>> running_;
  uint64_t lastNumber_ = 0;
  Signal changed_;
  bool closed_ = false;
};

}  // namespace sandlot::control
