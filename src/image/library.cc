#include "image/library.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/defer.h"
#include "base/sparse.h"
#include "base/text.h"

namespace sandlot::image {
namespace {

constexpr int kBundleFormat = 1;
constexpr std::string_view kManifestName = "bundle.json";
constexpr auto kReadOnly = fs::perms::owner_read | fs::perms::group_read | fs::perms::others_read;

std::optional<Bundle> readBundle(const fs::path& path) {
  const auto document = readDocument(path, kBundleFormat);
  if (!document) return std::nullopt;
  return Bundle{get<StringMap>(*document, "blobs"), document->at("labels").as_object(),
                fromMicroseconds(get<int64_t>(*document, "made_at")),
                get<uint64_t>(*document, "size_bytes")};
}

void writeBundle(const fs::path& path, const Bundle& bundle) {
  writeDocument(path, kBundleFormat,
                {{"blobs", json::value_from(bundle.blobs)},
                 {"labels", bundle.labels},
                 {"made_at", toMicroseconds(bundle.madeAt)},
                 {"size_bytes", bundle.sizeBytes}});
  fs::permissions(path, kReadOnly);
}

// Empty unless all of it is there, since anyone may clear any part of a cache.
std::optional<Bundle> readCached(const fs::path& folder) {
  auto bundle = readBundle(folder / kManifestName);
  if (!bundle) return std::nullopt;
  for (const auto& [name, digest] : bundle->blobs) {
    if (!fs::exists(folder / name)) return std::nullopt;
  }
  return bundle;
}

Bundle seal(const fs::path& folder, const json::object& labels) {
  Bundle bundle{.labels = labels, .madeAt = now()};
  for (const auto& file : fs::directory_iterator(folder)) {
    bundle.blobs[file.path().filename()] = digestFile(file);
    bundle.sizeBytes += allocatedBytes(file);
    fs::permissions(file, kReadOnly);
    syncPath(file);
  }
  writeBundle(folder / kManifestName, bundle);
  return bundle;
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
  const std::string key = fmt::format("{}-{}", kind, toHex(sha256(recipe)).substr(0, 32));
  if (const auto known = known_.find(key); known != known_.end()) co_return known->second;
  const auto lock = co_await making_[key].lock();
  if (dataDir_.empty()) co_return co_await cached(key, make, labels);

  auto bundle = co_await offload([&] { return findPinned(key); });
  if (!bundle) {
    bundle = co_await cached(key, make, labels);
    const auto pinLock = co_await pinning_.lock();
    co_await offload([&] { pin(key, *bundle); });
  }
  co_return known_[key] = *bundle;
}

Task<std::vector<Bundle>> Library::pinned(std::string kind) {
  co_return co_await offload([&] {
    std::vector<Bundle> bundles;
    std::error_code noneYet;
    for (const auto& file : fs::directory_iterator(dataDir_ / "bundles", noneYet)) {
      const fs::path& path = file.path();
      if (path.filename().string().starts_with(kind + "-") && path.extension() == ".json") {
        bundles.push_back(readBundle(path).value());
      }
    }
    return bundles;
  });
}

Task<Bundle> Library::cached(std::string key, Maker make, json::object labels) {
  const fs::path folder = cacheDir_ / key;
  const fs::path draft = cacheDir_ / (key + ".draft");
  Fd lock;
  const auto found = co_await offload([&] {
    // Looked for without the lock first, so that a read-only cache serves too.
    if (auto bundle = readCached(folder)) return bundle;
    fs::create_directories(cacheDir_);
    lock = lockFile(cacheDir_ / (key + ".lock"));
    if (auto bundle = readCached(folder)) return bundle;
    fs::remove_all(folder);
    fs::remove_all(draft);
    fs::create_directory(draft);
    return std::optional<Bundle>();
  });
  if (found) co_return *found;

  const auto failure = co_await attempt(make(draft));
  co_return co_await offload([&] {
    const Defer cleanUp([&] { removeQuietly(draft); });
    if (failure) throw Error(*failure);
    Bundle bundle = seal(draft, labels);
    commitRename(draft, folder);
    return bundle;
  });
}

std::optional<Bundle> Library::findPinned(const std::string& key) const {
  auto bundle = readBundle(dataDir_ / "bundles" / (key + ".json"));
  if (!bundle) return std::nullopt;
  for (const auto& [name, digest] : bundle->blobs) {
    if (!fs::exists(blob(digest))) return std::nullopt;
  }
  return bundle;
}

void Library::pin(const std::string& key, const Bundle& bundle) const {
  makePrivateFolder(dataDir_ / "blobs");
  makePrivateFolder(dataDir_ / "bundles");
  for (const auto& [name, digest] : bundle.blobs) {
    const fs::path source = cacheDir_ / key / name;
    if (fs::exists(blob(digest)) || ::link(source.c_str(), blob(digest).c_str()) == 0) continue;
    const fs::path draft = blob("draft");
    const Defer cleanUp([&] { removeQuietly(draft); });
    cloneFile(source, draft).sync();
    fs::permissions(draft, kReadOnly);
    fs::rename(draft, blob(digest));
  }
  syncPath(dataDir_ / "blobs");
  writeBundle(dataDir_ / "bundles" / (key + ".json"), bundle);
  syncPath(dataDir_);
}

}  // namespace sandlot::image
