#pragma once

#include "store/objects/objects.h"

namespace sandlot::store {

// S3Options, checked and worked out.
struct Bucket {
  explicit Bucket(const S3Options& given);

  S3Options options;   // Its prefix is empty or ends in '/'.
  std::string origin;  // "https://host:port"
  std::string host;
  std::string path;  // Ends in '/'.
};

}  // namespace sandlot::store
