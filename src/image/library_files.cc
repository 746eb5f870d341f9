#include "image/library_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/defer.h"
#include "base/sparse.h"
#include "image/host_disk.h"

namespace sandlot::image {
namespace {

constexpr int kBundleFormat = 1;
constexpr std::string_view kManifestName = "bundle.json";
constexpr auto kReadOnly = fs::perms::owner_read | fs::perms::group_read | fs::perms::others_read;

// The cache folder may hold what is not Sandlot's.
bool isKey(std::string_view name) {
  constexpr size_t kDigits = 32;
  return name.size() > kDigits + 1 &&
         name.find_last_not_of("0123456789abcdef") == name.size() - kDigits - 1 &&
         name[name.size() - kDigits - 1] == '-';
}

// An eviction removes the lock's file, so whoever waited for it has to start over.
bool isCurrent(const Fd& lock) {
  struct stat status{};
  return fstat(lock.get(), &status) == 0 && status.st_nlink > 0;
}

bool isPinnedSomewhere(const fs::path& folder) {
  std::error_code gone;
  return std::ranges::any_of(fs::directory_iterator(folder, gone),
                             [&](const auto& file) { return file.hard_link_count(gone) > 1; });
}

}  // namespace

json::object bundleToJson(const Bundle& bundle) {
  return {{"format", kBundleFormat},
          {"blobs", json::value_from(bundle.blobs)},
          {"labels", bundle.labels},
          {"made_at", toMicroseconds(bundle.madeAt)},
          {"size_bytes", bundle.sizeBytes}};
}

Bundle bundleFromJson(const json::value& document) {
  return {get<StringMap>(document, "blobs"), document.at("labels").as_object(),
          fromMicroseconds(get<int64_t>(document, "made_at")),
          get<uint64_t>(document, "size_bytes")};
}

std::optional<Bundle> readBundle(const fs::path& path) {
  const auto document = readDocument(path, kBundleFormat);
  if (!document) return std::nullopt;
  return bundleFromJson(*document);
}

void writeBundle(const fs::path& path, const Bundle& bundle) {
  writeDocument(path, kBundleFormat, bundleToJson(bundle));
  fs::permissions(path, kReadOnly);
}

Bundle sealBundle(const fs::path& folder, const json::object& labels) {
  Bundle bundle{.labels = labels, .madeAt = now()};
  for (const auto& file : fs::directory_iterator(folder)) {
    bundle.blobs[file.path().filename()] = digestFile(file);
    bundle.sizeBytes += allocatedBytes(file);
    fs::permissions(file, kReadOnly);
    syncPath(file);
  }
  return bundle;
}

void addBlobs(const fs::path& folder, const Bundle& bundle, const fs::path& blobs) {
  makePrivateFolder(blobs);
  for (const auto& [name, digest] : bundle.blobs) {
    const fs::path source = folder / name;
    const fs::path target = blobs / digest;
    if (fs::exists(target) || ::link(source.c_str(), target.c_str()) == 0) continue;
    const fs::path draft = blobs / "draft";
    const Defer cleanUp([&] { removeQuietly(draft); });
    cloneLeavingRoom(source, draft).sync();
    fs::permissions(draft, kReadOnly);
    fs::rename(draft, target);
  }
  syncPath(blobs);
}

void commitBlob(const fs::path& draft, const fs::path& blob) {
  // A file of the cache is read-only already, and may be another user's.
  if (fs::status(draft).permissions() != kReadOnly) fs::permissions(draft, kReadOnly);
  makePrivateFolder(blob.parent_path());
  commitRename(draft, blob);
}

bool takeFromCache(const fs::path& cacheDir, const std::string& digest, const fs::path& target) {
  std::error_code noCache;
  for (const auto& entry : fs::directory_iterator(cacheDir, noCache)) {
    if (!isKey(entry.path().filename().string())) continue;
    try {
      const Bundle bundle = readBundle(entry.path() / kManifestName).value_or(Bundle());
      for (const auto& [name, blob] : bundle.blobs) {
        if (blob != digest) continue;
        const fs::path source = entry.path() / name;
        if (::link(source.c_str(), target.c_str()) != 0) cloneLeavingRoom(source, target).sync();
        return true;
      }
    } catch (const Error&) {
      // Anyone may clear any part of a cache.
      removeQuietly(target);
    }
  }
  return false;
}

std::optional<Bundle> CacheEntry::read() const {
  auto bundle = readBundle(folder_ / kManifestName);
  if (!bundle) return std::nullopt;
  for (const auto& [name, digest] : bundle->blobs) {
    if (!fs::exists(folder_ / name)) return std::nullopt;
  }
  setModifiedAt(folder_, now());
  return bundle;
}

Fd CacheEntry::lock() const {
  while (true) {
    fs::create_directories(folder_.parent_path());
    Fd held = lockFile(lockPath());
    if (isCurrent(held)) return held;
  }
}

Bundle CacheEntry::commit(const json::object& labels) const {
  Bundle bundle = sealBundle(draft(), labels);
  writeBundle(draft() / kManifestName, bundle);
  commitRename(draft(), folder_);
  return bundle;
}

std::optional<uint64_t> CacheEntry::evict() const {
  const bool present = fs::exists(folder_) || fs::exists(draft());
  if (!present && !fs::exists(lockPath())) return std::nullopt;
  if (access(folder_.parent_path().c_str(), W_OK) != 0) return std::nullopt;
  const auto held = tryLockFile(lockPath());
  if (!held || !isCurrent(*held)) return std::nullopt;
  const uint64_t freed = removeCounting(draft()) + removeCounting(folder_);
  removeQuietly(lockPath());
  return present ? std::optional(freed) : std::nullopt;
}

std::set<std::string> staleCacheKeys(const fs::path& cacheDir, Time before) {
  std::set<std::string> stale;
  std::error_code noCache;
  for (const auto& file : fs::directory_iterator(cacheDir, noCache)) {
    const std::string key = file.path().stem();
    if (!isKey(key)) continue;
    const fs::path folder = cacheDir / key;
    const bool isEntry = fs::exists(folder / kManifestName, noCache);
    if (isEntry ? modifiedAt(folder) < before && !isPinnedSomewhere(folder)
                : file.path().extension() == ".lock") {
      stale.insert(key);
    }
  }
  return stale;
}

Time modifiedAt(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return now();
  return Time(std::chrono::seconds(status.st_mtim.tv_sec));
}

void setModifiedAt(const fs::path& path, Time time) {
  const timespec stamp{.tv_sec = wholeSeconds(time.time_since_epoch()), .tv_nsec = 0};
  const timespec stamps[] = {stamp, stamp};
  utimensat(AT_FDCWD, path.c_str(), stamps, 0);
}

uint64_t removeCounting(const fs::path& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return 0;
  uint64_t freed = 0;
  std::error_code failure;
  if (S_ISDIR(status.st_mode)) {
    const std::vector<fs::path> files(fs::directory_iterator(path, failure), {});
    for (const fs::path& file : files) freed += removeCounting(file);
  } else if (status.st_nlink == 1) {
    freed = static_cast<uint64_t>(status.st_blocks) * 512;
  }
  return fs::remove(path, failure) ? freed : 0;
}

}  // namespace sandlot::image
