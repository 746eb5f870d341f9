#include "control/builds/uploads.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/ids.h"
#include "base/text.h"
#include "image/depot.h"
#include "image/host_disk.h"
#include "image/library.h"
#include "store/depot/files.h"
#include "store/depot/uploads.h"

namespace sandlot::control {
namespace {

constexpr Duration kKeptFor = 7 * 24h;
// A build may be about to read an upload that was used more recently than this.
constexpr Duration kNeededFor = 1h;
// So that the limit on bytes limits the number of files too.
constexpr uint64_t kLeastCost = 256 << 10;
constexpr std::string_view kDigestPrefix = "sha256:";

struct Stored {
  fs::file_time_type usedAt;
  fs::path path;
  uint64_t size;
};

std::string nameOf(std::string_view text) { return toHex(sha256(text)); }

Error overLimit(uint64_t limit) {
  return {Code::QuotaExceeded,
          fmt::format("an organization's uploads of the last hour may take {} MiB; send less, "
                      "wait, or raise [builds] uploads_mib",
                      limit >> 20)};
}

// False if there is no such file.
bool touch(const fs::path& file) {
  std::error_code absent;
  fs::last_write_time(file, fs::file_time_type::clock::now(), absent);
  return !absent;
}

// The least recently used first.
std::vector<Stored> listStored(const fs::path& folder) {
  std::vector<Stored> files;
  std::error_code absent;
  for (const auto& file : fs::recursive_directory_iterator(folder, absent)) {
    const uint64_t size = file.file_size(absent);
    if (!absent) files.push_back({file.last_write_time(absent), file.path(), size});
  }
  std::ranges::sort(files, {}, &Stored::usedAt);
  return files;
}

bool unusedFor(const Stored& file, Duration age) {
  return file.usedAt < fs::file_time_type::clock::now() - age;
}

// Removes idle uploads until at most `limit` bytes are left, if it can. Returns what is left.
uint64_t shrinkTo(const fs::path& folder, uint64_t limit) {
  auto files = listStored(folder);
  // Those under way are counted as they arrive.
  std::erase_if(files, [](const Stored& file) {
    return file.path.extension() == ".draft" && !unusedFor(file, kNeededFor);
  });
  uint64_t total = 0;
  for (const Stored& file : files) total += std::max(file.size, kLeastCost);
  for (const Stored& file : files) {
    if (total <= limit || !unusedFor(file, kNeededFor)) break;
    removeQuietly(file.path);
    total -= std::max(file.size, kLeastCost);
  }
  return total;
}

}  // namespace

class Uploads::Writer final : public UploadWriter {
 public:
  Writer(Uploads& uploads, std::string organizationId, std::string key)
      : uploads_(uploads),
        organizationId_(std::move(organizationId)),
        target_(uploads.path(organizationId_, key)),
        folder_(target_.parent_path()),
        draft_(folder_ / (newId("") + ".draft")),
        key_(std::move(key)) {}

  ~Writer() override {
    if ((uploads_.arriving_[folder_] -= claimed_) == 0) uploads_.arriving_.erase(folder_);
    if (file_) removeQuietly(draft_);
  }

  Task<> open() {
    co_await claim(kLeastCost);
    co_await offload([&] {
      image::makeDurableFolder(folder_);
      file_ = openFile(draft_, O_WRONLY | O_CREAT | O_EXCL);
    });
  }

  Task<> write(std::string_view bytes) override {
    size_ += bytes.size();
    // Somewhat ahead, since each claim looks at all of the tenant's uploads.
    if (size_ > claimed_) co_await claim(size_ + size_ / 64 - claimed_);
    co_await offload([&] {
      file_.write(bytes);
      hash_.add(bytes);
    });
  }

  Task<> commit() override {
    const std::string digest = std::string(kDigestPrefix) + toHex(hash_.finish());
    if (key_.starts_with(kDigestPrefix) && key_ != digest) {
      throw Error(Code::InvalidRequest,
                  fmt::format("the upload's digest is {}, and not {}", digest, quote(key_)));
    }
    if (uploads_.depot_ != nullptr) {
      const std::string name = co_await uploads_.share(organizationId_, key_, draft_, size_);
      target_ = uploads_.path(organizationId_, name);
    }
    co_await offload([&] {
      file_.sync();
      commitRename(draft_, target_);
      file_.close();
    });
  }

 private:
  Task<> claim(uint64_t bytes) {
    claimed_ += bytes;
    const uint64_t arriving = uploads_.arriving_[folder_] += bytes;
    const uint64_t limit = uploads_.tenantLimit_;
    const uint64_t room = limit - std::min(limit, arriving);
    const uint64_t stored = co_await offload([&] { return shrinkTo(folder_, room); });
    if (arriving + stored > limit) throw overLimit(limit);
  }

  Uploads& uploads_;
  std::string organizationId_;
  fs::path target_;
  fs::path folder_;
  fs::path draft_;
  std::string key_;
  Fd file_;
  Sha256 hash_;
  uint64_t size_ = 0;
  uint64_t claimed_ = 0;
};

Task<bool> Uploads::has(std::string organizationId, std::string key) {
  if (depot_ == nullptr)
    co_return co_await offload([&] { return touch(path(organizationId, key)); });
  const auto digest = co_await sharedDigest(organizationId, key);
  co_return digest.has_value();
}

Task<std::optional<fs::path>> Uploads::fetch(std::string organizationId, std::string key) {
  std::optional<std::string> name = key;
  if (depot_ != nullptr) name = co_await sharedDigest(organizationId, key);
  if (!name) co_return std::nullopt;
  const fs::path file = path(organizationId, *name);
  const bool isHere = co_await offload([&] { return touch(file); });
  if (isHere) co_return file;
  if (depot_ == nullptr) co_return std::nullopt;
  co_await offload([&] { makePrivateFolder(file.parent_path()); });
  co_await depot_->get(*name, file);
  co_return file;
}

Task<std::optional<std::string>> Uploads::sharedDigest(std::string organizationId,
                                                       std::string key) {
  co_return co_await depot_->database().write([&](store::Transaction& transaction) {
    return store::useUpload(transaction, organizationId, nameOf(key));
  });
}

// Returns the file's digest.
Task<std::string> Uploads::share(std::string organizationId, std::string key, fs::path file,
                                 uint64_t size) {
  const std::string digest = co_await offload([&] { return image::digestFile(file); });
  const store::Upload record{organizationId, nameOf(key), newId("upl_"), digest,
                             std::max(size, kLeastCost)};
  const image::Depot::Files files{{digest, file}};
  co_await depot_->put(record.id, files);
  try {
    co_await depot_->database().write([&](store::Transaction& transaction) {
      if (!store::saveUpload(transaction, record, tenantLimit_, now() - kNeededFor)) {
        throw overLimit(tenantLimit_);
      }
      store::settleFiles(transaction, record.id, {digest});
    });
    co_return digest;
  } catch (const Error& error) {
    if (error.code() != Code::QuotaExceeded) throw;
  }
  co_await depot_->drop(record.id);
  throw overLimit(tenantLimit_);
}

Task<std::unique_ptr<UploadWriter>> Uploads::write(std::string organizationId, std::string key) {
  auto writer = std::make_unique<Writer>(*this, organizationId, key);
  co_await writer->open();
  co_return writer;
}

fs::path Uploads::path(std::string_view organizationId, std::string_view name) const {
  return folder_ / nameOf(organizationId) / nameOf(name);
}

Task<uint64_t> Uploads::collectGarbage() {
  if (depot_ != nullptr) {
    co_await depot_->database().write([](store::Transaction& transaction) {
      store::purgeUploads(transaction, now() - kKeptFor);
    });
  }
  co_return co_await offload([&] {
    uint64_t freed = 0;
    for (const Stored& file : listStored(folder_)) {
      if (!unusedFor(file, kKeptFor)) break;
      removeQuietly(file.path);
      freed += file.size;
    }
    return freed;
  });
}

}  // namespace sandlot::control
