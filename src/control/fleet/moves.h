#pragma once

#include "control/fleet/fleet.h"
#include "control/lifecycle/entry.h"
#include "node/node.h"

namespace sandlot::control {

class Runner;

// The runner's part in a fleet: how a sandbox's files go to the object store and back, and how the
// sandbox goes to another node. But for moveOut(), the caller holds the entry's `changing`.
class Moves {
 public:
  Moves(store::Database& database, Fleet& fleet, node::Node& node, Runner& runner,
        const store::Node& self)
      : database_(database), fleet_(fleet), node_(node), runner_(runner), self_(self) {}

  // Makes the archive of a sandbox at rest current. The caller saves the record.
  Task<> stow(Entry& entry);
  // Brings its files here, but for its memory if that is about to be dropped.
  Task<> unstow(Entry& entry, bool dropsMemory = false);
  // After unstow(), if nothing has changed the files.
  Task<> stowUnchanged(Entry& entry);
  // Notes that the sandbox, in that state, equals the archive `id`.
  void noteArchive(store::Sandbox& record, std::string id, store::State state);

  // For an operation that needs a VM which this node cannot give it. If another can, the sandbox
  // goes there with all its operations, and these throw store::movedAway().
  Task<> passOn(Entry& entry, store::Operation& operation);
  Task<> passOnIfUnfit(Entry& entry, store::Operation& operation);

  // Gives the sandbox to another node, if one can take it. One that runs or is paused is so there.
  Task<> moveOut(std::shared_ptr<Entry> entry);

  // These hear that a sandbox's operations have ended, and that another node has it now.
  std::function<void()> noteChange;
  std::function<void(const store::Sandbox&)> noteGone;
  // Hears of a write that failed and may have been committed all the same.
  std::function<void()> noteDoubt;

 private:
  Task<> suspendAndHandOver(std::shared_ptr<Entry> entry, std::string nodeId);
  Task<> handOver(store::Sandbox record, std::optional<store::Operation> operation,
                  std::string nodeId);

  store::Database& database_;
  Fleet& fleet_;
  node::Node& node_;
  Runner& runner_;
  const store::Node& self_;
};

}  // namespace sandlot::control
