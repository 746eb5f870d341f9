#pragma once

#include <map>

#include "control/lifecycle/entry.h"
#include "control/snapshots/steps.h"
#include "control/templates.h"
#include "store/idempotency.h"

namespace sandlot::control {

class Moves;
class NetworkPolicies;
struct TemplateDefaults;

// Arguments of the operations that the server itself asks for.
inline constexpr std::string_view kBecauseExpired = "expired";
inline constexpr std::string_view kBecauseShuttingDown = "shutting_down";
// The least time, in microseconds, for which the sandbox is to run afterwards.
inline constexpr std::string_view kRunFor = "run_for";
// The operation is canceled if the sandbox is no longer suspended when its turn comes.
inline constexpr std::string_view kIfSuspended = "if_suspended";

// A restore at the end of a move, which is asked for again if it fails for a reason that may pass.
inline constexpr std::string_view kEndsMove = "ends_move";
// A restore that leaves the sandbox paused.
inline constexpr std::string_view kStayPaused = "stay_paused";

// Records operations and runs them, one at a time for each sandbox. A step can be repeated, so an
// operation that a crash cut short simply runs again, from wherever the node says things stand.
class Runner {
 public:
  Runner(store::Database& database, node::Node& node, Templates& templates,
         NetworkPolicies& policies);

  // Null if it is unknown or deleted.
  std::shared_ptr<Entry> find(const std::string& sandboxId) const;
  std::vector<std::shared_ptr<Entry>> entries() const;
  // Null once it has ended; the database has it then.
  std::shared_ptr<LiveOperation> findLive(const std::string& operationId) const;

  // Makes this one node's runner in a fleet.
  void joinFleet(Moves& moves) { moves_ = &moves; }
  // Takes up all the sandboxes that are this server's. For its start.
  Task<> recover();
  // Squares the sandboxes with the node, queues those of the operations that it does not know, and
  // brings back what was suspended only for a shutdown or a drain.
  Task<> takeUp(std::vector<store::Sandbox> sandboxes, std::vector<store::Operation> unfinished);
  Task<> bringBack(std::shared_ptr<Entry> entry);
  // For a sandbox that another node has now. Its operations go on there, and its VM and files here
  // are removed once its step has ended.
  void giveUp(const std::shared_ptr<Entry>& entry);

  // Returns once the operation is on disk, or the key's earlier one. With Action::Create the entry
  // is a new one.
  Task<store::Operation> accept(std::shared_ptr<Entry> entry, store::Action action,
                                json::object arguments, store::IdempotencyKey key);
  // For an operation that the server itself asks for.
  Task<store::Operation> accept(std::shared_ptr<Entry> entry, store::Action action,
                                json::object arguments = {}) {
    return accept(std::move(entry), action, std::move(arguments), store::IdempotencyKey());
  }
  // Accepts an operation and waits for it. Throws its failure.
  Task<> carryOut(std::shared_ptr<Entry> entry, store::Action action, json::object arguments = {});

  // Waits until every operation that is being recorded has reached its queue.
  Task<> awaitAccepts();

  Task<> save(Entry& entry, Durability durability, store::Need need = store::Need::Ordinary);
  // Tries until the database is back, or says that another node has the sandbox.
  Task<> saveForSure(std::shared_ptr<Entry> entry);
  // Makes sure that a task watches the entry's deadline, if it has one.
  void watchDeadline(const std::shared_ptr<Entry>& entry);
  SnapshotSteps& snapshots() { return snapshots_; }
  Task<node::SandboxSpec> specFor(Entry& entry, store::Action action);

 private:
  void enqueue(const std::shared_ptr<Entry>& entry, store::Operation operation);
  Task<> drain(std::shared_ptr<Entry> entry);
  Task<> run(std::shared_ptr<Entry> entry, LiveOperation& live);
  Task<> finish(std::shared_ptr<Entry> entry, LiveOperation& live, store::Operation ended);
  // False if another node has the sandbox.
  Task<bool> recordForSure(std::shared_ptr<Entry> entry, std::string what,
                           const std::function<Task<>()>& record);
  Task<> write(store::Sandbox sandbox, store::Operation operation, Durability durability,
               bool startsVm = false);

  // These are in execution.cc.
  Task<> execute(Entry& entry, store::Operation& operation);
  Task<> takeStep(Entry& entry, store::Operation& operation, node::Step step, store::State during);
  Task<> executeOnSnapshots(Entry& entry, store::Operation& operation);
  Task<> resolveTemplate(store::Sandbox& record);
  Task<> update(Entry& entry, json::object changes);
  Task<TemplateDefaults> defaultsFor(const store::Sandbox& record);

  // These are in recovery.cc.
  Task<> recoverOne(std::shared_ptr<Entry> entry);
  Task<> queueUnfinished(store::Operation operation);

  Task<> refresh(std::shared_ptr<Entry> entry);
  Task<> forget(std::shared_ptr<Entry> entry);

  store::Database& database_;
  node::Node& node_;
  Templates& templates_;
  NetworkPolicies& policies_;
  Moves* moves_ = nullptr;  // Null on a standalone server, and in a gateway.
  SnapshotSteps snapshots_{database_, node_, templates_, *this};
  std::map<std::string, std::shared_ptr<Entry>> entries_;
  std::map<std::string, std::shared_ptr<LiveOperation>> live_;
  size_t accepting_ = 0;
  Signal accepted_;
};

}  // namespace sandlot::control
