#pragma once

#include <functional>
#include <map>

#include "base/async.h"
#include "image/release.h"

namespace sandlot::image {

// Files that were made together, such as a kernel and its modules.
struct Bundle {
  StringMap blobs;  // A file's name to its digest.
  json::object labels;
  Time madeAt;
  uint64_t sizeBytes = 0;
};

// The read-only files that sandboxes depend on. Each is a blob in the data folder, named by its
// content and never replaced. The cache only spares other servers, and later ones, the making.
class Library {
 public:
  // Fills the empty folder that it is given.
  using Maker = std::function<Task<>(fs::path folder)>;

  // With no data folder, bundles are made in the cache and go no further.
  Library(fs::path dataDir, fs::path cacheDir)
      : dataDir_(std::move(dataDir)), cacheDir_(std::move(cacheDir)) {}

  // The bundle that `recipe` identifies: the one pinned here, else the cache's, else a new one.
  Task<Bundle> obtain(std::string kind, std::string recipe, Maker make, json::object labels = {});
  // Those of one kind that are pinned here.
  Task<std::vector<Bundle>> pinned(std::string kind);

  fs::path blob(const std::string& digest) const { return dataDir_ / "blobs" / digest; }

 private:
  Task<Bundle> cached(std::string key, Maker make, json::object labels);
  std::optional<Bundle> findPinned(const std::string& key) const;
  void pin(const std::string& key, const Bundle& bundle) const;

  fs::path dataDir_;
  fs::path cacheDir_;
  std::map<std::string, Mutex> making_;
  std::map<std::string, Bundle> known_;
  Mutex pinning_;
};

// SHA-256 over the size and the pages that are not all zeros, each with its offset. So it does not
// depend on where the holes are, and a large empty disk costs nothing. It blocks.
std::string digestFile(const fs::path& path);

}  // namespace sandlot::image
