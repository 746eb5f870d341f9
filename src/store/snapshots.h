#pragma once

#include <set>

#include "base/enum_names.h"
#include "base/json.h"
#include "store/database.h"
#include "vmm/shape.h"

namespace sandlot::store {

// How long a snapshot is kept. Only a manual one outlives its sandbox.
enum class Tier { Manual, Periodic, Checkpoint };
inline constexpr auto kTierNames = enumNames<Tier>("manual", "periodic", "checkpoint");

// One that is complete. Its files are the node's.
struct Snapshot {
  std::string id;
  std::string organizationId;
  std::string sandboxId;
  std::optional<std::string> name;  // Several may share one, which then means the newest.
  Tier tier = Tier::Manual;
  bool hasMemory = true;
  uint64_t sizeBytes = 0;
  std::string platform;  // vmm::Platform::describe() of its memory, for placement.

  // Its sandbox's, for those that start from it.
  std::string templateName;
  std::string templateDigest;
  vmm::Shape shape;
  StringMap environment;
  json::object network;

  Time createdAt;
};

struct SnapshotFilter {
  std::string organizationId;
  std::vector<Tier> tiers{Tier::Manual, Tier::Periodic};
  std::optional<std::string> id;
  std::optional<std::string> sandboxId;
  std::optional<std::string> name;  // In any letter case.
  std::string after;                // An id, or empty.
  size_t limit = INT32_MAX;
};

// Does nothing if one has that id.
void insertSnapshot(Transaction& transaction, const Snapshot& snapshot);
void deleteSnapshot(Transaction& transaction, const std::string& id);
// Newest first.
std::vector<Snapshot> listSnapshots(Transaction& transaction, const SnapshotFilter& filter);
std::optional<Snapshot> newestSnapshot(Transaction& transaction, SnapshotFilter filter);
size_t countSnapshots(Transaction& transaction, const std::string& organizationId, Tier tier);

// Of all organizations.
std::set<std::string> snapshotIds(Transaction& transaction);

}  // namespace sandlot::store
