#pragma once

#include "image/library.h"

// How the library's bundles lie on disk. Everything here blocks.
namespace sandlot::image {

// On a bundle that is of use to one release only: that one's digest.
inline constexpr std::string_view kReleaseLabel = "release";

json::object bundleToJson(const Bundle& bundle);
Bundle bundleFromJson(const json::value& document);
// Empty if there is no such file.
std::optional<Bundle> readBundle(const fs::path& path);
void writeBundle(const fs::path& path, const Bundle& bundle);
// Names the folder's files by their content, and makes them read-only and durable.
Bundle sealBundle(const fs::path& folder, const json::object& labels);
// Gives each of the folder's files a second name among the blobs, or else copies it there.
void addBlobs(const fs::path& folder, const Bundle& bundle, const fs::path& blobs);

// Makes a complete draft the read-only file `blob`.
void commitBlob(const fs::path& draft, const fs::path& blob);
// Links or copies the blob to `target`. False if no entry of the cache has it.
bool takeFromCache(const fs::path& cacheDir, const std::string& digest, const fs::path& target);

// One bundle's place in the cache, which other servers use at the same time.
class CacheEntry {
 public:
  CacheEntry(const fs::path& cacheDir, const std::string& key) : folder_(cacheDir / key) {}

  const fs::path& folder() const { return folder_; }
  fs::path draft() const { return folder_.string() + ".draft"; }

  // Empty unless all of it is there, since anyone may clear any part of a cache. It counts as a
  // use.
  std::optional<Bundle> read() const;
  // The right to make or remove it.
  Fd lock() const;
  // Seals the draft, and puts it in place.
  Bundle commit(const json::object& labels) const;
  // Returns the bytes freed, or nothing if it is absent or being made.
  std::optional<uint64_t> evict() const;

 private:
  fs::path lockPath() const { return folder_.string() + ".lock"; }

  fs::path folder_;
};

// The keys of the entries that no server has pinned or used since `before`, and of the leftovers of
// servers that crashed.
std::set<std::string> staleCacheKeys(const fs::path& cacheDir, Time before);

Time modifiedAt(const fs::path& path);
// A failure is ignored.
void setModifiedAt(const fs::path& path, Time time);
// Removes a file or a folder, and returns the space that had no other name.
uint64_t removeCounting(const fs::path& path);

}  // namespace sandlot::image
