#pragma once

#include <set>

#include "store/templates.h"
#include "vmm/shape.h"

namespace sandlot::store {

enum class BuildState { Waiting, Building, Succeeded, Failed, Canceled };
inline constexpr auto kBuildStateNames =
    enumNames<BuildState>("waiting", "building", "succeeded", "failed", "canceled");

// Its plan is not kept, since that may hold a registry's password.
struct Build {
  std::string id;
  TemplateKey key;  // The organization is the one that asked, even for a built-in template.
  BuildState state = BuildState::Waiting;
  std::vector<std::string> tags;
  vmm::Shape shape;  // As it was asked for, with 0 for what was not.
  std::string releaseDigest;
  std::string error;
  std::string failedStep;
  Time createdAt;
  Time updatedAt;
  // In a fleet: the node that runs it, until that has put its log into the object store.
  std::string nodeId;

  void end(BuildState outcome, std::string_view why) {
    state = outcome;
    error = why;
    updatedAt = now();
  }
  bool ended() const { return state != BuildState::Waiting && state != BuildState::Building; }
};

// Inserts or replaces.
void saveBuild(Transaction& transaction, const Build& build);
std::optional<Build> findBuild(Transaction& transaction, const std::string& id);
// Newest first, beginning after the id `after` unless that is empty.
std::vector<Build> listBuilds(Transaction& transaction, const TemplateKey& key,
                              const std::string& after, size_t limit);
std::vector<Build> buildsOfNode(Transaction& transaction, const std::string& nodeId);
std::vector<Build> buildsUnderWay(Transaction& transaction, const TemplateKey& key);
std::set<std::string> buildIds(Transaction& transaction);
int64_t countWaitingBuilds(Transaction& transaction, const std::string& organizationId, Time since);
std::vector<std::string> buildsUnchangedSince(Transaction& transaction, Time time);
void deleteBuild(Transaction& transaction, const std::string& id);

}  // namespace sandlot::store
