#pragma once

#include "control/lifecycle/entry.h"
#include "control/templates.h"
#include "store/snapshots.h"

namespace sandlot::control {

class Runner;

// The runner's part in snapshots. Each step runs in its sandbox's queue, and can be repeated.
class SnapshotSteps {
 public:
  SnapshotSteps(store::Database& database, node::Node& node, Templates& templates, Runner& runner)
      : database_(database), node_(node), templates_(templates), runner_(runner) {}

  // Whether the action is one for execute(). None of those changes a sandbox's state.
  static bool handles(store::Action action);
  Task<> execute(Entry& entry, store::Operation& operation);

  // If a new sandbox's template is a snapshot, fills the record in from that and returns true.
  Task<bool> startFromSnapshot(store::Sandbox& record);
  // The id of the snapshot that a rollback means. Throws unless it fits the sandbox.
  Task<std::string> rollbackTarget(store::Sandbox record, json::object arguments);
  // Removes the snapshots that do not outlive a sandbox.
  Task<> afterDelete(store::Sandbox record);

  // Removes the files that no record names. For the server's start.
  Task<> sweep();
  // Makes sure that a task takes the entry's periodic snapshots, if it has a schedule.
  void watchSchedule(const std::shared_ptr<Entry>& entry);
  // Starts no more of those, and waits for the forks that were accepted.
  Task<> close();

 private:
  Task<> take(Entry& entry, store::Operation& operation);
  Task<uint64_t> capture(Entry& entry, node::SnapshotRequest request);
  Task<> followSchedule(std::shared_ptr<Entry> entry);

  // These are in fork.cc.
  Task<> fork(Entry& parent, store::Operation& operation);
  Task<> startChild(store::Sandbox record, json::value& result);
  Task<> rejoinChild(std::string id, json::value& result);

  store::Database& database_;
  node::Node& node_;
  Templates& templates_;
  Runner& runner_;
  bool closed_ = false;
};

// The variables of a sandbox's source, as they are for the sandbox `id`.
StringMap environmentFor(const std::string& id, StringMap inherited);

}  // namespace sandlot::control
