#include "control/catalog/fleet/sweep.h"

#include "base/ids.h"
#include "control/builds/builds.h"
#include "image/depot.h"
#include "store/builds.h"
#include "store/depot/bundles.h"
#include "store/depot/files.h"
#include "store/objects/objects.h"
#include "store/settings.h"

namespace sandlot::control {
namespace {

using Swept = image::Library::Swept;

constexpr Duration kLongestTurn = 10min;
constexpr Duration kWaitForTurn = 30s;
constexpr Duration kListEvery = 1h;
constexpr Duration kKeepBundles = 30 * 24h;

// A part of the bucket, and the records that keep its objects.
struct Shelf {
  std::string_view prefix;
  // Whole keys, or what follows the prefix.
  std::set<std::string> (*recorded)(store::Transaction&);
};

constexpr Shelf kShelves[] = {{image::Depot::kPrefix, store::storedObjectKeys},
                              {"snapshots/", store::snapshotAndArchiveIds},
                              {kBuildLogPrefix, store::buildIds}};

// The listing comes first, so what it shows was recorded by then or is within the grace period.
Task<> sweepShelf(image::Depot& depot, Shelf shelf, Swept& swept) {
  const auto objects = co_await depot.objects().list(std::string(shelf.prefix));
  const auto recorded = co_await depot.database().read(shelf.recorded);
  for (const store::ObjectInfo& object : objects) {
    const std::string rest = object.key.substr(shelf.prefix.size());
    if (recorded.contains(object.key) || recorded.contains(rest.substr(0, rest.find('/'))) ||
        object.writtenAt >= now() - image::kSweepGrace) {
      continue;
    }
    co_await depot.objects().remove(object.key);
    ++swept.blobs;
    swept.bytes += object.storedBytes;
  }
}

// Rows go first, so a crash leaves only objects that a later listing finds.
Task<> sweepInTurn(image::Depot& depot, bool lists, Swept& swept) {
  const auto unowned = co_await depot.database().write([&](store::Transaction& transaction) {
    const Time graceBegan = now() - image::kSweepGrace;
    swept.bundles = store::purgeBundles(transaction, now() - kKeepBundles, graceBegan);
    return store::purgeFileOwners(transaction, graceBegan);
  });
  for (const store::StoredFile& file : unowned) {
    co_await depot.objects().remove(file.objectKey);
    ++swept.blobs;
    swept.bytes += file.sizeBytes;
  }
  if (!lists) co_return;
  co_await requireOwnBucket(depot);
  for (const Shelf& shelf : kShelves) co_await sweepShelf(depot, shelf, swept);
}

}  // namespace

Task<> requireOwnBucket(image::Depot& depot) {
  const std::string key = "fleet-id";
  const std::string ours = co_await depot.database().write([](store::Transaction& transaction) {
    return store::settingOr(transaction, "fleet_id", newId("flt_"));
  });
  const auto marked = co_await depot.objects().read(key);
  if (!marked) co_await depot.objects().write(key, ours);
  if (marked.value_or(ours) == ours) co_return;
  throw Error(Code::FailedPrecondition,
              "the bucket holds the objects of a fleet with another database; give this fleet "
              "another [s3] bucket or prefix");
}

Task<Swept> sweepObjects(image::Depot& depot, SweepEffort effort) {
  Swept swept;
  std::optional<Time> listedAt;
  for (const Deadline deadline = after(kWaitForTurn);;) {
    listedAt = co_await depot.database().write([](store::Transaction& transaction) {
      return store::takeSweepTurn(transaction, kLongestTurn);
    });
    if (listedAt) break;
    if (effort == SweepEffort::Routine || Deadline::clock::now() > deadline) co_return swept;
    co_await sleepFor(500ms);
  }
  const bool lists = effort == SweepEffort::Thorough || *listedAt < now() - kListEvery;
  const auto failure = co_await attempt(sweepInTurn(depot, lists, swept));
  if (lists && !failure) listedAt = now();
  co_await depot.database().write(
      [&](store::Transaction& transaction) { store::endSweepTurn(transaction, *listedAt); });
  if (failure) throw Error(*failure);
  co_return swept;
}

}  // namespace sandlot::control
