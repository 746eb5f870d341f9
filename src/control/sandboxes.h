#pragma once

#include <memory>

#include "control/caller.h"
#include "control/lifecycle/refusals.h"
#include "control/lifecycle/use.h"
#include "control/templates.h"
#include "link/host/agent.h"
#include "node/node.h"
#include "store/idempotency.h"
#include "store/operations.h"
#include "store/sandboxes.h"

namespace sandlot::control {

struct NewSandbox {
  std::string templateReference;
  std::optional<std::string> name;
  StringMap environment;
  json::object metadata;
  store::RequestedResources resources;
  std::optional<store::Expiry> expiry;
  json::object autoLifecycle;  // In place of an expiry.
  json::object network;
  store::Inbound inbound;
  std::optional<bool> allowsInternet;
  std::string id;  // From newId("sbx_"), if the caller needs it beforehand.
};

// A sandbox that its client gave no idle policy.
inline constexpr store::Expiry kDefaultExpiry{.timeout = 6h, .isDefault = true};

// The way into a running sandbox. While a copy of it lives, the sandbox does not count as idle.
struct Access {
  link::Agent agent;
  store::Sandbox sandbox;
};

struct Entry;
class Fleet;
class NetworkPolicies;
class RemoteSandboxes;
class Runner;

// Every sandbox and the operations on it. An unknown, deleted or foreign id is Code::NotFound.
class Sandboxes {
 public:
  Sandboxes(store::Database& database, node::Node& node, Templates& templates,
            NetworkPolicies& policies);
  ~Sandboxes();

  // Call it first, in every process of a fleet. Creates, submit(), and reads of records and
  // operations then work for all its sandboxes. All else throws store::movedAway() for another
  // node's, or nodeLost().
  void joinFleet(Fleet& fleet);
  Runner& runner() { return *runner_; }

  // Squares the records with what really runs, and carries on with unfinished operations.
  Task<> recover();
  // Refuses new operations and finishes those accepted. Unless `keepRunning`, then suspends every
  // sandbox, for the next recover() to bring back. Throws if one could not be suspended.
  Task<> shutDown(bool keepRunning);

  // Forgets ended operations and deleted sandboxes after a week, and expired idempotency keys.
  Task<> purgeExpired();

  // These return once the operation is recorded. A repeated key gives the first operation.
  Task<store::Operation> create(Caller caller, NewSandbox request, store::IdempotencyKey key);
  Task<store::Operation> submit(Caller caller, std::string id, store::Action action,
                                store::IdempotencyKey key);
  Task<store::Operation> submit(Caller caller, std::string id, store::Action action,
                                json::object arguments, store::IdempotencyKey key);
  // lifecycle/settings.h names the members of `changes`.
  Task<store::Operation> update(Caller caller, std::string id, json::object changes,
                                store::IdempotencyKey key);

  // For an `acceptance` that checks more before it calls one of those. If it refuses a repeated
  // request, because something that it names has gone since, this gives the first operation.
  Task<store::Operation> orFirstUnder(Caller caller, store::IdempotencyKey key,
                                      Task<store::Operation> acceptance);

  // Starts a new sandbox from the last save of one whose node is lost.
  Task<store::Operation> recoverLost(Caller caller, std::string id, store::IdempotencyKey key);

  // As it is once it has ended, or at the deadline.
  Task<store::Operation> operation(Caller caller, std::string id, Deadline deadline = {});
  // Likewise, but also as soon as it has more than `seen` events.
  Task<store::Operation> operationAfter(Caller caller, std::string id, size_t seen,
                                        Deadline deadline);

  Task<store::Sandbox> get(Caller caller, std::string id);
  // Newest first, after the id `after` unless that is empty.
  Task<std::vector<store::Sandbox>> list(Caller caller, store::SandboxFilter filter,
                                         std::string after, size_t limit);
  Task<std::vector<store::Sandbox>> listByStart(Caller caller, store::SandboxFilter filter,
                                                store::StartOrder order);
  // See store::endedOperations.
  Task<std::vector<store::Operation>> history(Caller caller, std::string id, Time since,
                                              size_t limit);
  // Once the operations that are queued for it have ended.
  Task<store::Sandbox> settled(Caller caller, std::string id);
  // Makes it run, after whatever is queued for it, for at least `timeout` from then. With `afresh`,
  // a suspended sandbox boots from its files. False if it ran already.
  Task<bool> keepRunning(Caller caller, std::string id, Duration timeout, bool afresh);
  // Counts from now. It wakes nothing. Code::FailedPrecondition if it has ended or has no expiry.
  Task<store::Sandbox> setTimeout(Caller caller, std::string id, Duration timeout,
                                  store::IdempotencyKey key);
  // The end of the guest's console and the VMM's own messages, as raw bytes.
  Task<std::string> console(Caller caller, std::string id);

  // Throws notRunning() unless the sandbox runs, is on its way there, or wakes on access. It
  // neither waits nor wakes.
  Task<store::Sandbox> requireReachable(Caller caller, std::string id, Use use = Use::Access);
  // Waits for a sandbox that is on its way (past the deadline: Code::ServiceUnavailable) and, with
  // `mayWake`, wakes one that wakes on access. Otherwise throws notRunning(). So do the agent's
  // requests, once the sandbox has left `running`; those in flight just stall through a pause.
  Task<Access> access(Caller caller, std::string id, Deadline deadline, bool mayWake = true,
                      Use use = Use::Access);
  // Waits while the state is `state`, up to the deadline, and returns the one it has then, which
  // may be Deleted.
  Task<store::State> waitWhile(std::string id, store::State state, Deadline deadline);

  // For requests that carry a sandbox's own credential and no key. Null unless requireReachable()
  // would pass. It is no access, and the result is good until the next co_await.
  const store::Sandbox* findReachable(const std::string& id) const;
  egress::Network& network() const { return node_.network(); }
  // Of all organizations.
  std::vector<std::string> ids() const;

 private:
  // Null unless this process has it.
  std::shared_ptr<Entry> find(const Caller& caller, const std::string& id) const;
  // It waits for the outcome of a move.
  Task<std::shared_ptr<Entry>> require(const Caller& caller, const std::string& id);
  Task<std::vector<store::Sandbox>> withNews(std::vector<store::Sandbox> page);
  Task<> suspendForShutdown(std::shared_ptr<Entry> entry);
  void refuseIfShuttingDown() const;

  store::Database& database_;
  node::Node& node_;
  Templates& templates_;
  std::unique_ptr<Runner> runner_;
  std::unique_ptr<RemoteSandboxes> remote_;  // Null on a standalone server.
  bool shuttingDown_ = false;
};

}  // namespace sandlot::control
