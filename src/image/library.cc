#include "image/library.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/defer.h"
#include "base/sparse.h"
#include "base/text.h"
#include "image/library_files.h"

namespace sandlot::image {
namespace {

// Whoever has fetched a blob has opened it, or named it somewhere, within this time.
constexpr Duration kKeepFetched = 10min;

std::string keyOf(std::string_view kind, std::string_view recipe) {
  return fmt::format("{}-{}", kind, toHex(sha256(recipe)).substr(0, 32));
}

std::string_view kindOf(std::string_view key) { return key.substr(0, key.rfind('-')); }

std::vector<fs::path> filesIn(const fs::path& folder) {
  std::error_code noneYet;
  return {fs::directory_iterator(folder, noneYet), fs::directory_iterator()};
}

}  // namespace

std::string digestFile(const fs::path& path) {
  const Fd file = openFile(path);
  Sha256 hash;
  hash.add(fmt::format("{}\n", file.size()));
  readExtents(file, dataExtents(file), skippingZeros([&](uint64_t offset, std::string_view bytes) {
                for (size_t at = 0; at < bytes.size(); at += kPageSize) {
                  hash.add(fmt::format("{}\n", offset + at));
                  hash.add(bytes.substr(at, kPageSize));
                }
              }));
  return toHex(hash.finish());
}

Task<Bundle> Library::obtain(std::string kind, std::string recipe, Maker make,
                             json::object labels) {
  const std::string key = keyOf(kind, recipe);
  if (depot_ != nullptr) co_return co_await obtainShared(key, make, labels, /*isPrivate=*/false);
  if (const auto bundle = giveOut(key)) co_return *bundle;
  const auto mutex = mutexFor(key);
  const auto lock = co_await mutex->lock();
  if (dataDir_.empty()) co_return co_await cached(key, make, labels);

  co_await load();
  if (const auto bundle = giveOut(key)) co_return *bundle;
  co_return co_await makeInCache(key, make, labels);
}

Task<Bundle> Library::makeInCache(std::string key, Maker make, json::object labels) {
  const fs::path folder = cacheDir_ / key;
  for (bool isLastTry = false;; isLastTry = true) {
    const Bundle bundle = co_await cached(key, make, labels);
    const auto failure = co_await attempt(pin(key, bundle, folder));
    if (!failure) co_return bundle;
    // The entry may have been cleared from the cache just now.
    if (isLastTry || failure->systemError() != ENOENT) throw Error(*failure);
  }
}

Task<Bundle> Library::obtainPrivately(std::string kind, std::string recipe, Maker make,
                                      json::object labels) {
  const std::string key = keyOf(kind, recipe);
  if (depot_ != nullptr && labels.contains(kReleaseLabel)) {
    co_return co_await obtainShared(key, make, labels, /*isPrivate=*/true);
  }
  if (const auto bundle = giveOut(key)) co_return *bundle;
  const auto mutex = mutexFor(key);
  const auto lock = co_await mutex->lock();
  co_await load();
  if (const auto bundle = giveOut(key)) co_return *bundle;
  co_return co_await makePrivately(key, make, labels);
}

Task<std::optional<Bundle>> Library::find(std::string kind, std::string recipe) {
  co_await load();
  co_return giveOut(keyOf(kind, recipe));
}

Task<Bundle> Library::keep(std::string kind, std::string recipe, Maker make, json::object labels) {
  const std::string key = keyOf(kind, recipe);
  const auto mutex = mutexFor(key);
  const auto lock = co_await mutex->lock();
  co_await load();
  co_return co_await makePrivately(key, make, labels);
}

Task<std::vector<Bundle>> Library::pinned(std::string kind) {
  co_await load();
  std::vector<Bundle> bundles;
  for (const auto& [key, pin] : pins_) {
    if (kindOf(key) == kind) bundles.push_back(pin.bundle);
  }
  co_return bundles;
}

Task<Library::Swept> Library::sweep(std::set<std::string> needed, Deadline since, Wanted wanted,
                                    Time cacheUsedBefore) {
  co_await load();
  // With this held no blob is added, and what leaves `pins_` here cannot be given out again.
  auto lock = co_await pinning_.lock();
  const auto spare = [&](const Pin& pin) {
    for (const auto& [name, digest] : pin.bundle.blobs) needed.insert(digest);
  };
  std::erase_if(replaced_, [&](const Pin& pin) { return pin.givenAt < since; });
  std::ranges::for_each(replaced_, spare);
  std::map<std::string, Time> kept;
  Swept swept;
  swept.bundles = std::erase_if(pins_, [&](const auto& entry) {
    const auto& [key, pin] = entry;
    if (pin.givenAt < since && !wanted(kindOf(key), pin.bundle, pin.usedAt)) return true;
    spare(pin);
    kept[key] = pin.usedAt;
    return false;
  });
  needed.insert(busy_.begin(), busy_.end());
  const Deadline fetchedSince = std::min(since, Deadline::clock::now() - kKeepFetched);
  for (const auto& [digest, use] : local_) {
    if (use.fetchedAt >= fetchedSince) needed.insert(digest);
  }
  std::erase_if(local_, [&](const auto& entry) { return !needed.contains(entry.first); });

  co_await offload([&] {
    // A bundle goes before its blobs, so that a crash leaves none that lacks one.
    for (const fs::path& file : filesIn(dataDir_ / "bundles")) {
      const auto pin = kept.find(file.stem());
      if (pin == kept.end()) fs::remove(file);
      if (pin != kept.end()) setModifiedAt(file, pin->second);
    }
    for (const fs::path& file : filesIn(dataDir_ / "blobs")) {
      if (needed.contains(file.filename())) continue;
      swept.bytes += removeCounting(file);
      ++swept.blobs;
    }
    for (const std::string& key : staleCacheKeys(cacheDir_, cacheUsedBefore)) {
      const auto freed = CacheEntry(cacheDir_, key).evict();
      swept.bytes += freed.value_or(0);
      if (freed) ++swept.cacheEntries;
    }
  });
  lock.reset();
  if (depot_ != nullptr) co_await renewShared();
  co_return swept;
}

// Reads the pinned bundles, once, and clears what a crash left half made.
Task<> Library::load() {
  if (loaded_) co_return;
  const auto lock = co_await pinning_.lock();
  if (loaded_) co_return;
  std::map<std::string, Use> local;
  pins_ = co_await offload([&] {
    for (const fs::path& file : filesIn(dataDir_ / "blobs")) {
      local[file.filename()].at = modifiedAt(file);
    }
    removeQuietly(dataDir_ / "drafts");
    std::map<std::string, Pin> pins;
    const auto exists = [&](const auto& file) { return fs::exists(blob(file.second)); };
    for (const fs::path& file : filesIn(dataDir_ / "bundles")) {
      if (file.extension() != ".json") continue;
      const auto bundle = readBundle(file);
      if (bundle && std::ranges::all_of(bundle->blobs, exists)) {
        pins[file.stem()] = {*bundle, modifiedAt(file)};
      }
    }
    return pins;
  });
  local_ = std::move(local);
  loaded_ = true;
}

std::shared_ptr<Mutex> Library::mutexFor(const std::string& key) {
  std::erase_if(making_, [](const auto& entry) { return entry.second.expired(); });
  auto mutex = making_[key].lock();
  if (!mutex) making_[key] = mutex = std::make_shared<Mutex>();
  return mutex;
}

std::optional<Bundle> Library::giveOut(const std::string& key) {
  const auto found = pins_.find(key);
  if (found == pins_.end()) return std::nullopt;
  found->second.usedAt = now();
  found->second.givenAt = Deadline::clock::now();
  for (const auto& [name, digest] : found->second.bundle.blobs) local_[digest].at = now();
  return found->second.bundle;
}

Task<Bundle> Library::cached(std::string key, Maker make, json::object labels) {
  const CacheEntry entry(cacheDir_, key);
  Fd lock;
  const auto found = co_await offload([&] {
    // Looked for without the lock first, so that a read-only cache serves too.
    if (auto bundle = entry.read()) return bundle;
    lock = entry.lock();
    if (auto bundle = entry.read()) return bundle;
    fs::remove_all(entry.folder());
    fs::remove_all(entry.draft());
    fs::create_directory(entry.draft());
    return std::optional<Bundle>();
  });
  if (found) co_return *found;

  const auto failure = co_await attempt(make(entry.draft()));
  co_return co_await offload([&] {
    const Defer cleanUp([&] { removeQuietly(entry.draft()); });
    if (failure) throw Error(*failure);
    return entry.commit(labels);
  });
}

Task<Bundle> Library::makePrivately(std::string key, Maker make, json::object labels) {
  const fs::path draft = dataDir_ / "drafts" / key;
  Bundle bundle;
  std::optional<Error> failure;
  try {
    co_await offload([&] {
      makePrivateFolder(draft.parent_path());
      fs::remove_all(draft);
      fs::create_directory(draft);
    });
    co_await make(draft);
    bundle = co_await offload([&] { return sealBundle(draft, labels); });
    co_await pin(key, bundle, draft);
  } catch (const std::exception&) {
    failure = Error::current();
  }
  co_await offload([&] { removeQuietly(draft); });
  if (failure) throw Error(*failure);
  co_return bundle;
}

Task<> Library::pin(std::string key, Bundle bundle, fs::path folder) {
  const auto lock = co_await pinning_.lock();
  co_await offload([&] {
    addBlobs(folder, bundle, dataDir_ / "blobs");
    makePrivateFolder(dataDir_ / "bundles");
    writeBundle(manifest(key), bundle);
    syncPath(dataDir_);
  });
  if (const auto old = pins_.find(key); old != pins_.end()) replaced_.push_back(old->second);
  pins_[key].bundle = std::move(bundle);
  pins_[key].agreed = false;
  giveOut(key);
  grown_();
}

}  // namespace sandlot::image
