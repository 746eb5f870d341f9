// The members of Library that find and replace blobs that have gone bad.

#include <algorithm>

#include "base/defer.h"
#include "base/log.h"
#include "image/library.h"
#include "image/library_files.h"

namespace sandlot::image {
namespace {

bool matchesDigest(const fs::path& file, const std::string& digest) {
  try {
    return digestFile(file) == digest;
  } catch (const Error& error) {
    // A failed read may pass, and is no reason to give up what sandboxes rest on.
    if (error.systemError() != ENOENT) throw;
    return false;
  }
}

bool holdsBlob(const Bundle& bundle, const std::string& digest) {
  return std::ranges::any_of(bundle.blobs, [&](const auto& file) { return file.second == digest; });
}

// The cache's file is a good one only if it is no link to the blob.
bool mendFromCache(const fs::path& cacheDir, const fs::path& draft, const fs::path& blob) {
  makePrivateFolder(draft.parent_path());
  removeQuietly(draft);
  const Defer cleanUp([&] { removeQuietly(draft); });
  const std::string digest = blob.filename();
  if (!takeFromCache(cacheDir, digest, draft) || !matchesDigest(draft, digest)) return false;
  commitBlob(draft, blob);
  return true;
}

}  // namespace

Task<> Library::verify(std::string digest) {
  if (verified_.contains(digest)) co_return;
  const auto mutex = mutexFor("verify " + digest);
  const auto turn = co_await mutex->lock();
  if (verified_.contains(digest)) co_return;
  bool isGood = co_await offload([&] { return matchesDigest(blob(digest), digest); });
  if (!isGood) isGood = co_await mendOrDrop(digest);
  if (isGood) {
    verified_.insert(digest);
  } else if (depot_ != nullptr) {
    const std::vector<std::string> lost{digest};
    co_await fetch(lost);
  }
}

Task<bool> Library::mendOrDrop(std::string digest) {
  co_await load();
  const auto lock = co_await pinning_.lock();
  const bool isMended = co_await offload([&] {
    return mendFromCache(cacheDir_, dataDir_ / "drafts" / (digest + ".mended"), blob(digest));
  });
  log::warning("{} was damaged or missing, and {}", blob(digest).string(),
               isMended ? "has been replaced by the cache's copy" : "is no longer used");
  if (isMended) co_return true;
  co_await unpinBundlesOf(digest);
  local_.erase(digest);
  co_await offload([&] { fs::remove(blob(digest)); });
  co_return false;
}

Task<bool> Library::disown(std::string digest) {
  co_await load();
  const auto lock = co_await pinning_.lock();
  const bool isFresh = std::ranges::any_of(pins_, [&](const auto& entry) {
    return holdsBlob(entry.second.bundle, digest) && entry.second.bundle.madeAt >= openedAt_;
  });
  if (!isFresh) co_await unpinBundlesOf(digest);
  co_return !isFresh;
}

// The cache's entry goes first, or it would be pinned again.
Task<> Library::unpinBundlesOf(std::string digest) {
  std::vector<std::string> keys;
  for (const auto& [key, pin] : pins_) {
    if (holdsBlob(pin.bundle, digest)) keys.push_back(key);
  }
  co_await offload([&] {
    for (const std::string& key : keys) {
      const CacheEntry entry(cacheDir_, key);
      if (holdsBlob(entry.read().value_or(Bundle()), digest)) entry.evict();
      fs::remove(manifest(key));
    }
  });
  for (const std::string& key : keys) replaced_.push_back(pins_.extract(key).mapped());
}

}  // namespace sandlot::image
