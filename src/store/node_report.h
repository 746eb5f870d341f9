#pragma once

#include <set>
#include <vector>

#include "vmm/shape.h"

namespace sandlot::store {

struct PoolReport {
  std::string id;
  std::string releaseDigest;
  vmm::Shape shape;
  int64_t target = 0;
  int64_t warming = 0;
  int64_t ready = 0;
  int64_t claimed = 0;
  int64_t missed = 0;
  std::string problem;

  bool operator==(const PoolReport&) const = default;
};

// What a node says of itself, for placement and for operators.
struct NodeReport {
  std::string version;  // Sandlot's.
  std::string vmm;
  std::string isolation;
  std::string platform;  // vmm::Platform::describe()
  int64_t cpus = 0;
  int64_t memoryMib = 0;           // What it may promise in all.
  int64_t freeMemoryMib = 0;       // What pools hold counts as free, since they give it back.
  int64_t vms = 0;                 // Of sandboxes.
  std::set<std::string> releases;  // The digests of those that it can start with no download.
  std::vector<PoolReport> pools;
  bool isStopping = false;

  bool operator==(const NodeReport&) const = default;
};

}  // namespace sandlot::store
