#pragma once

#include <optional>
#include <string>

namespace sandlot::store {

// What an operator asked to be kept ready.
struct WarmPool {
  std::string id;
  std::string organizationId;  // Whose template it is. Empty for a built-in one.
  std::string templateName;    // With a tag, unless that is `latest`.
  std::string digest;          // If set, the pool stays with this release.
  // What is absent is the template's own.
  std::optional<int64_t> vcpus;
  std::optional<int64_t> memoryMib;
  std::optional<int64_t> diskMib;
  int64_t least = 0;
  int64_t most = 0;
  bool followsDemand = false;  // Otherwise `least` and `most` are the same.
  int64_t refillPerTick = 5;
  int64_t mostWarming = 10;
  bool enabled = true;
};

inline constexpr int64_t kLargestPool = 10000;

}  // namespace sandlot::store
