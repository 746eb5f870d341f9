#pragma once

#include "control/templates.h"

namespace sandlot::control {

// How long what nothing needs is kept, in case it is wanted again.
inline constexpr Duration kKeepUnused = 7 * 24h;

struct Collected {
  size_t releases = 0;
  size_t builds = 0;
  image::Library::Swept files;
};

// Removes the releases and the library's files that nothing needs.
//
// Whatever uses one is either on record when a collection begins, or holds a Templates::Hold. Rows
// go first, then bundles, then blobs, so a crash at any point leaves only garbage behind. In a
// fleet, each node also records the releases that it uses, until its own collector finds it done.
class Collector {
 public:
  // Gives digests.
  using Keeper = std::function<std::set<std::string>()>;

  Collector(store::Database& database, node::Node& node, image::Library& library,
            Templates& templates)
      : database_(database), node_(node), library_(library), templates_(templates) {}

  void alsoKeep(Keeper keeper) { keepers_.push_back(std::move(keeper)); }

  // What is untagged or merely cached goes if it has been unused since `unusedSince`. Beyond
  // `cacheBytes`, so does the least recently used of what is cached.
  Task<Collected> collect(Time unusedSince, uint64_t cacheBytes);
  // Whether builds' steps alone take more than that.
  Task<bool> stepsExceed(uint64_t cacheBytes);

 private:
  struct Survivors;
  Task<Survivors> purgeReleases(Deadline heldSince, Time unusedSince);

  store::Database& database_;
  node::Node& node_;
  image::Library& library_;
  Templates& templates_;
  std::vector<Keeper> keepers_;
  Mutex running_;
};

}  // namespace sandlot::control
