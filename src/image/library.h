#pragma once

#include <functional>
#include <map>
#include <set>

#include "base/async.h"
#include "image/release.h"

namespace sandlot::image {

class Depot;

// Files that were made together, such as a kernel and its modules.
struct Bundle {
  StringMap blobs;  // A file's name to its digest.
  json::object labels;
  Time madeAt;
  uint64_t sizeBytes = 0;
};

// The read-only files that sandboxes depend on. Each is a blob in the data folder, named by its
// content and never replaced. The cache only spares other servers, and later ones, the making.
//
// In a fleet the first node to make a recipe's bundle gives it to the others, through the depot.
// That goes for what obtain() makes, and for all that has a "release" among its labels.
class Library {
 public:
  // Fills the empty folder that it is given.
  using Maker = std::function<Task<>(fs::path folder)>;

  using Wanted = std::function<bool(std::string_view kind, const Bundle& bundle, Time usedAt)>;

  struct Swept {
    size_t bundles = 0;
    size_t blobs = 0;
    size_t cacheEntries = 0;
    uint64_t bytes = 0;

    void add(const Swept& more) {
      bundles += more.bundles;
      blobs += more.blobs;
      cacheEntries += more.cacheEntries;
      bytes += more.bytes;
    }
  };

  // A blob that is here, and that the depot could give again.
  struct Spare {
    std::string digest;
    uint64_t bytes = 0;
    Time usedAt;
  };

  // With no data folder, bundles are made in the cache and go no further.
  Library(fs::path dataDir, fs::path cacheDir)
      : dataDir_(std::move(dataDir)), cacheDir_(std::move(cacheDir)) {}

  // The bundle that `recipe` identifies: the one pinned here, else the cache's, else a new one.
  Task<Bundle> obtain(std::string kind, std::string recipe, Maker make, json::object labels = {});
  // Likewise for what is a tenant's own: it stays out of the cache, which others may read.
  Task<Bundle> obtainPrivately(std::string kind, std::string recipe, Maker make,
                               json::object labels);
  // The two halves of that. keep() always makes it, and replaces what the recipe stood for.
  Task<std::optional<Bundle>> find(std::string kind, std::string recipe);
  Task<Bundle> keep(std::string kind, std::string recipe, Maker make, json::object labels);
  // Those of one kind that are pinned here.
  Task<std::vector<Bundle>> pinned(std::string kind);

  fs::path blob(const std::string& digest) const { return dataDir_ / "blobs" / digest; }

  // Reads the blob through, once in this process. A damaged one is replaced from the cache or the
  // depot. Failing that it is removed, and obtain() makes its bundles again.
  Task<> verify(std::string digest);
  // Has obtain() make the blob's bundles again, and leaves the blob to those who use it. False if
  // they were made since this process began, so that another try would be no better.
  Task<bool> disown(std::string digest);

  // Unpins the bundles that are not `wanted`, but for those given out since `since`. Then removes
  // the blobs that are in no bundle and not `needed`, and the cache's entries that no server has
  // used since `cacheUsedBefore`.
  Task<Swept> sweep(std::set<std::string> needed, Deadline since, Wanted wanted,
                    Time cacheUsedBefore);

  // For a node of a fleet, before any other call.
  void share(Depot& depot) { depot_ = &depot; }
  // Null on a standalone server, where the rest of these do nothing.
  Depot* depot() const { return depot_; }
  // Brings the blobs here, from the cache or else the depot, and counts as a use. With all of them
  // here it asks nobody.
  Task<> fetch(std::vector<std::string> digests);
  // It reads no disk.
  bool has(const std::string& digest) const { return local_.contains(digest); }
  // Depot::put() for blobs.
  Task<> secure(std::string owner, std::vector<std::string> digests);
  // All but the kernel's and the `needed`, the least recently used first.
  Task<std::vector<Spare>> spares(std::set<std::string> needed);
  // Removes it, and unpins its bundles. False if it has been used since it was listed.
  Task<bool> evict(Spare spare);
  // The listener hears that blobs have been added.
  void onGrown(std::function<void()> listener) { grown_ = std::move(listener); }

 private:
  struct Pin {
    Bundle bundle;
    Time usedAt;  // A sweep saves it, as the time of the bundle's file.
    Deadline givenAt = Deadline::min();
    bool agreed = false;  // It is the fleet's bundle for its recipe.
  };

  struct Use {
    Time at;
    Deadline fetchedAt = Deadline::min();
  };

  Task<> load();
  Task<Bundle> makeInCache(std::string key, Maker make, json::object labels);
  Task<Bundle> obtainShared(std::string key, Maker make, json::object labels, bool isPrivate);
  Task<> adopt(std::string key);
  Task<> offer(std::string key, Bundle bundle);
  Task<> agreeLater(std::string key);
  Task<> download(std::string digest);
  Task<> renewShared();
  Task<bool> mendOrDrop(std::string digest);
  // Hold `pinning_`.
  Task<> unpinBundlesOf(std::string digest);
  std::shared_ptr<Mutex> mutexFor(const std::string& key);
  std::optional<Bundle> giveOut(const std::string& key);
  Task<Bundle> cached(std::string key, Maker make, json::object labels);
  Task<Bundle> makePrivately(std::string key, Maker make, json::object labels);
  Task<> pin(std::string key, Bundle bundle, fs::path folder);
  fs::path manifest(const std::string& key) const { return dataDir_ / "bundles" / (key + ".json"); }

  fs::path dataDir_;
  fs::path cacheDir_;
  std::map<std::string, std::weak_ptr<Mutex>> making_;
  std::map<std::string, Pin> pins_;
  std::vector<Pin> replaced_;  // Whoever was given one of these may still be using it.
  std::set<std::string> verified_;
  Time openedAt_ = now();
  bool loaded_ = false;
  Mutex pinning_;
  Depot* depot_ = nullptr;
  std::function<void()> grown_ = [] {};
  std::map<std::string, Use> local_;  // The blobs that are here.
  std::set<std::string> unagreed_;    // The keys that agreeLater() is seeing to.
  std::multiset<std::string> busy_;   // The blobs that are on their way to or from the depot.
};

// SHA-256 over the size and the pages that are not all zeros, each with its offset. So it does not
// depend on where the holes are, and a large empty disk costs nothing. It blocks.
std::string digestFile(const fs::path& path);

}  // namespace sandlot::image
