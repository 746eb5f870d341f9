#include "control/catalog/collector.h"

#include <algorithm>

#include "image/depot.h"
#include "store/depot/release_users.h"

namespace sandlot::control {
namespace {

// Other servers may want these, and some take minutes to make.
constexpr Duration kKeepInCache = 30 * 24h;

struct Needs {
  std::set<std::string> layers;
  std::map<std::string, vmm::Shape> shapes;  // Each release's own, by digest.
  std::set<std::string> snapshots;           // Those from which this server can start a sandbox.

  bool wantsSnapshot(const image::Bundle& bundle, Time usedAt) const {
    const auto shape = shapes.find(getText(bundle.labels, "release"));
    return shape != shapes.end() && snapshots.contains("sha256:" + bundle.blobs.at("memory")) &&
           (shape->second == vmm::shapeFromJson(bundle.labels.at("shape")) ||
            usedAt >= now() - kKeepUnused);
  }

  bool costsNothing(const image::Bundle& bundle) const {
    const auto isLayer = [&](const auto& file) { return layers.contains(file.second); };
    return !bundle.blobs.empty() && std::ranges::all_of(bundle.blobs, isLayer);
  }
};

// Those from which the node can start a sandbox. Each question to it goes through all snapshots, so
// it is asked about one of those that differ only in release and shape.
Task<std::set<std::string>> usableSnapshots(node::Node& node, image::Library& library,
                                            const std::vector<image::Release>& releases) {
  std::set<std::string> usable;
  if (releases.empty()) co_return usable;
  // This takes the kernel and the agent from the library, which spares them.
  co_await node.baseSnapshots(releases.front());
  std::map<std::string, const image::Release*> byDigest;
  for (const image::Release& release : releases) byDigest[release.digest] = &release;
  std::map<std::string, bool> verdicts;
  auto bundles = co_await library.pinned("snapshot");
  for (image::Bundle& bundle : bundles) {
    const auto release = byDigest.find(getText(bundle.labels, "release"));
    if (release == byDigest.end()) continue;
    const std::string digest = "sha256:" + bundle.blobs.at("memory");
    bundle.labels.erase("release");
    bundle.labels.erase("shape");
    const auto [verdict, isNew] = verdicts.try_emplace(json::serialize(bundle.labels));
    if (isNew) {
      const auto listed = co_await node.baseSnapshots(*release->second);
      verdict->second = std::ranges::count(listed, digest, &node::BaseSnapshotInfo::digest) > 0;
    }
    if (verdict->second) usable.insert(digest);
  }
  co_return usable;
}

}  // namespace

struct Collector::Survivors {
  std::vector<image::Release> releases;
  size_t removed = 0;
};

Task<Collected> Collector::collect(Time unusedSince) {
  const auto lock = co_await running_.lock();
  while (!templates_.installed_) co_await templates_.installEnded_.wait();
  if (templates_.installFailure_) throw Error(*templates_.installFailure_);
  const Templates::Hold hold = templates_.hold();
  const Deadline heldSince = *templates_.holds_.begin();
  if (!templates_.nodeId_.empty()) {
    // The last node of another version may have gone since.
    const auto made = templates_.made_;
    for (const auto& [name, release] : made) co_await templates_.offerBuiltIn(release);
  }

  const Survivors survivors = co_await purgeReleases(heldSince, unusedSince);
  Needs needs;
  for (const image::Release& release : survivors.releases) {
    needs.layers.insert(release.layers.begin(), release.layers.end());
    needs.shapes[release.digest] = release.shape;
  }
  needs.snapshots = co_await usableSnapshots(node_, library_, survivors.releases);
  const auto inUse = co_await node_.blobsInUse();
  std::set<std::string> blobs = needs.layers;
  blobs.insert(inUse.begin(), inUse.end());

  const image::Library::Wanted wanted = [&](std::string_view kind, const image::Bundle& bundle,
                                            Time usedAt) {
    if (kind == "snapshot") return needs.wantsSnapshot(bundle, usedAt);
    return usedAt >= unusedSince || needs.costsNothing(bundle);
  };
  const auto swept = co_await library_.sweep(blobs, heldSince, wanted, now() - kKeepInCache);
  co_return Collected{.releases = survivors.removed, .files = swept};
}

Task<Collector::Survivors> Collector::purgeReleases(Deadline heldSince, Time unusedSince) {
  const auto lock = co_await templates_.collecting_.lock();
  std::erase_if(templates_.usedAt_, [&](const auto& use) { return use.second < heldSince; });
  std::set<std::string> spared;
  for (const auto& [digest, time] : templates_.usedAt_) spared.insert(digest);
  for (const Keeper& keeper : keepers_) spared.merge(keeper());
  std::erase_if(templates_.noted_, [&](const auto& digest) { return !spared.contains(digest); });
  const std::string nodeId = templates_.nodeId_;

  const auto purge = [&](store::Transaction& transaction) {
    std::set<std::string> used;
    if (!nodeId.empty()) {
      store::endReleaseUses(transaction, nodeId, store::ReleaseUse::Passing, spared);
      used = store::releasesInUse(transaction, now() - image::kSweepGrace);
    }
    used.insert(spared.begin(), spared.end());
    Survivors survivors{.removed = store::purgeReleases(transaction, unusedSince, used)};
    for (const json::value& document : store::releaseDocuments(transaction)) {
      survivors.releases.push_back(image::Release::fromJson(document));
    }
    return survivors;
  };
  co_return co_await database_.write(purge, Durability::PowerCut, store::Need::Essential);
}

}  // namespace sandlot::control
