#pragma once

#include <map>
#include <memory>

#include "base/async.h"
#include "base/files.h"

namespace sandlot::image {
class Depot;
}

namespace sandlot::control {

// Dropping it before commit() has returned leaves nothing.
class UploadWriter {
 public:
  virtual ~UploadWriter() = default;

  // Past the limit on a tenant's uploads, it throws Code::QuotaExceeded.
  virtual Task<> write(std::string_view bytes) = 0;
  // Replaces what the key held. A key that is "sha256:" and a digest must be that of the bytes.
  virtual Task<> commit() = 0;
};

// The files that tenants have sent for their builds. A key is any text, and its tenant's alone.
class Uploads {
 public:
  Uploads(fs::path folder, uint64_t tenantLimit)
      : folder_(std::move(folder)), tenantLimit_(tenantLimit) {}

  // From then on they are in the object store, and the folder is a cache.
  void joinFleet(image::Depot& depot) { depot_ = &depot; }

  // Counts as a use, so that the upload stays for the build that follows.
  Task<bool> has(std::string organizationId, std::string key);
  Task<std::unique_ptr<UploadWriter>> write(std::string organizationId, std::string key);
  // Its file on this machine. Empty if there is no such upload.
  Task<std::optional<fs::path>> fetch(std::string organizationId, std::string key);
  // Removes those that have not been used for a week. Returns the bytes freed.
  Task<uint64_t> collectGarbage();

 private:
  class Writer;

  // `name` is the key, or in a fleet the content's digest.
  fs::path path(std::string_view organizationId, std::string_view name) const;
  Task<std::optional<std::string>> sharedDigest(std::string organizationId, std::string key);
  Task<std::string> share(std::string organizationId, std::string key, fs::path file,
                          uint64_t size);

  image::Depot* depot_ = nullptr;
  fs::path folder_;
  uint64_t tenantLimit_;
  std::map<fs::path, uint64_t> arriving_;  // By tenant's folder: bytes not yet committed.
};

}  // namespace sandlot::control
