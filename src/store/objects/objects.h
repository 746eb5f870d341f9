#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/async.h"
#include "base/files.h"

namespace sandlot::store {

struct ObjectInfo {
  std::string key;
  uint64_t storedBytes = 0;
  Time writtenAt;
};

// The files that a fleet shares. An object appears whole or not at all, and is stored compressed,
// without its holes, and with a checksum. Keys are like relative paths.
//
// A store that cannot be reached, after retries, is Code::ServiceUnavailable. A missing object is
// Code::NotFound, and a damaged one Code::FailedPrecondition.
class Objects {
 public:
  virtual ~Objects() = default;

  virtual Task<> upload(std::string key, fs::path file) = 0;
  // The file appears once it has been checked and synced, with its holes.
  virtual Task<> download(std::string key, fs::path file) = 0;
  // The same for what fits in memory. read() is empty if there is no such object.
  virtual Task<> write(std::string key, std::string bytes) = 0;
  virtual Task<std::optional<std::string>> read(std::string key) = 0;

  virtual Task<std::optional<ObjectInfo>> find(std::string key) = 0;
  virtual Task<std::vector<ObjectInfo>> list(std::string prefix) = 0;
  // It need not exist.
  virtual Task<> remove(std::string key) = 0;
};

struct S3Options {
  std::string endpoint;  // Empty: AWS's, for the region.
  std::string bucket;
  std::string region = "us-east-1";
  std::string prefix;
  // With the keys aws_access_key_id and aws_secret_access_key. Empty: the AWS_* variables.
  fs::path credentialsFile;
  fs::path caFile;
};

// It checks the options and reads the key, and makes no request yet. It blocks.
std::unique_ptr<Objects> openS3(const S3Options& options);

}  // namespace sandlot::store
