#include "control/catalog/collector.h"

#include <algorithm>

#include "control/catalog/base_snapshots.h"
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

using SizesByUse = std::map<Time, uint64_t, std::greater<>>;

// The latest use among what must go for the rest to fit.
std::optional<Time> latestSurplus(const SizesByUse& cached, uint64_t limit) {
  uint64_t total = 0;
  for (const auto& [usedAt, bytes] : cached) {
    total += bytes;
    if (total > limit) return usedAt;
  }
  return std::nullopt;
}

}  // namespace

struct Collector::Survivors {
  std::vector<image::Release> releases;
  size_t removed = 0;
};

Task<Collected> Collector::collect(Time unusedSince, uint64_t cacheBytes) {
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
  const auto usable = co_await usableSnapshots(node_, library_, survivors.releases);
  for (const auto& [release, snapshots] : usable) {
    for (const node::BaseSnapshotInfo& snapshot : snapshots)
      needs.snapshots.insert(snapshot.digest);
  }
  const auto inUse = co_await node_.blobsInUse();
  std::set<std::string> blobs = needs.layers;
  blobs.insert(inUse.begin(), inUse.end());

  SizesByUse cached;
  const image::Library::Wanted wanted = [&](std::string_view kind, const image::Bundle& bundle,
                                            Time usedAt) {
    if (kind == "snapshot") return needs.wantsSnapshot(bundle, usedAt);
    if (needs.costsNothing(bundle)) return true;
    if (usedAt >= unusedSince) cached[usedAt] += bundle.sizeBytes;
    return usedAt >= unusedSince;
  };
  auto swept = co_await library_.sweep(blobs, heldSince, wanted, now() - kKeepInCache);
  if (const auto surplus = latestSurplus(cached, cacheBytes)) {
    unusedSince = *surplus + Time::duration(1);
    const auto more = co_await library_.sweep(blobs, heldSince, wanted, now() - kKeepInCache);
    swept.add(more);
  }
  co_return Collected{.releases = survivors.removed, .files = swept};
}

Task<bool> Collector::stepsExceed(uint64_t cacheBytes) {
  const auto steps = co_await library_.pinned("step");
  uint64_t total = 0;
  for (const image::Bundle& step : steps) total += step.sizeBytes;
  co_return total > cacheBytes;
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
