#pragma once

#include "control/sandboxes.h"
#include "store/snapshots.h"

namespace sandlot::control {

inline constexpr int64_t kMaxForkCount = 100;

// Snapshots, and the operations that make and use them. An unknown or foreign one is
// Code::NotFound. A reference is an id or a name: see reference.h.
class Snapshots {
 public:
  Snapshots(store::Database& database, node::Node& node, Sandboxes& sandboxes, Templates& templates)
      : database_(database), node_(node), sandboxes_(sandboxes), templates_(templates) {}

  // These return once the operation is recorded. arguments.h describes its result.
  Task<store::Operation> take(Caller caller, std::string sandboxId, std::optional<std::string> name,
                              bool withMemory, store::IdempotencyKey key);
  Task<store::Operation> checkpoint(Caller caller, std::string sandboxId,
                                    store::IdempotencyKey key);
  Task<store::Operation> fork(Caller caller, std::string sandboxId, int64_t count,
                              std::optional<Duration> lifetime, store::IdempotencyKey key);
  Task<store::Operation> rollBack(Caller caller, std::string sandboxId,
                                  std::optional<std::string> reference, bool restart,
                                  store::IdempotencyKey key);
  Task<store::Operation> schedule(Caller caller, std::string sandboxId,
                                  store::SnapshotSchedule schedule, store::IdempotencyKey key);

  Task<store::Snapshot> get(Caller caller, std::string reference);
  // The filter's organization is the caller's.
  Task<std::vector<store::Snapshot>> list(Caller caller, store::SnapshotFilter filter);
  // All that the reference names. Sandboxes that started from them are not affected.
  Task<> remove(Caller caller, std::string reference);
  // See snapshotAsTemplate().
  Task<std::optional<store::Snapshot>> asTemplate(Caller caller, std::string reference);

 private:
  store::Database& database_;
  node::Node& node_;
  Sandboxes& sandboxes_;
  Templates& templates_;
};

// Deletes those that match, but for the newest `spared`. Returns how many.
Task<size_t> removeSnapshots(store::Database& database, node::Node& node,
                             store::SnapshotFilter filter, size_t spared = 0);

}  // namespace sandlot::control
