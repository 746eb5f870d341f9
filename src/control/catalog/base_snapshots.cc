#include "control/catalog/base_snapshots.h"

#include <algorithm>

#include "node/base_snapshots.h"

namespace sandlot::control {

// Each question to the node goes through all snapshots, so it is asked about only one of those that
// differ just in release and shape.
Task<SnapshotsByRelease> usableSnapshots(node::Node& node, image::Library& library,
                                         const std::vector<image::Release>& releases) {
  SnapshotsByRelease usable;
  if (releases.empty()) co_return usable;
  // This takes the kernel and the agent from the library, which spares them in a collection.
  usable[releases.front().digest] = co_await node.baseSnapshots(releases.front());
  std::map<std::string, const image::Release*> others;
  for (const image::Release& release : releases) others[release.digest] = &release;
  others.erase(releases.front().digest);
  if (others.empty()) co_return usable;

  std::map<std::string, bool> verdicts;
  auto bundles = co_await library.pinned("snapshot");
  for (image::Bundle& bundle : bundles) {
    const auto release = others.find(getText(bundle.labels, "release"));
    if (release == others.end()) continue;
    const node::BaseSnapshotInfo snapshot = node::describeSnapshot(bundle);
    bundle.labels.erase("release");
    bundle.labels.erase("shape");
    const auto [verdict, isNew] = verdicts.try_emplace(json::serialize(bundle.labels));
    if (isNew) {
      const auto listed = co_await node.baseSnapshots(*release->second);
      verdict->second =
          std::ranges::count(listed, snapshot.digest, &node::BaseSnapshotInfo::digest) > 0;
    }
    if (verdict->second) usable[release->first].push_back(snapshot);
  }
  co_return usable;
}

}  // namespace sandlot::control
