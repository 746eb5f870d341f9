#pragma once

#include "base/json.h"
#include "store/database.h"
#include "store/states.h"
#include "vmm/shape.h"

namespace sandlot::store {

struct RequestedResources {
  std::optional<int64_t> vcpus;
  std::optional<int64_t> memoryMib;
  std::optional<int64_t> diskMib;

  vmm::Shape over(const vmm::Shape& defaults) const {
    return {vcpus.value_or(defaults.vcpus), memoryMib.value_or(defaults.memoryMib),
            diskMib.value_or(defaults.diskMib)};
  }
};

// The snapshot that a sandbox started from, and whose it was. Either may be gone.
struct Origin {
  std::string sandboxId;
  std::string snapshotId;
  bool isFork = false;  // Then no client knows the snapshot.
};

struct SnapshotSchedule {
  Duration interval{};
  int64_t keep = 0;
  bool withMemory = true;
  Time dueAt;
};

// What ends a sandbox's run when nobody does.
struct Expiry {
  Duration timeout{};
  Action action = Action::Suspend;  // Suspend, Stop or Delete.
  bool renewedByAccess = true;      // Otherwise the deadline stays where it was set.
  bool wakeOnAccess = false;
  // How long each run after the first lasts, if not `timeout`.
  std::optional<Duration> timeoutAfterWake;
  bool isDefault = false;  // No client asked for it, so a template's policy takes its place.
};

// How requests by host name or routing headers reach a sandbox's ports.
struct Inbound {
  bool isPublic = false;             // Otherwise they need the sandbox's traffic token.
  std::string hostMask;              // If set, the Host that the guest sees, with "${PORT}" in it.
  std::vector<uint16_t> httpsPorts;  // Those on which the guest speaks TLS.
  bool everyPort = false;            // Otherwise only those that were opened can be reached.
};

// Which node of a fleet has the sandbox. On a standalone server it is all empty.
struct Placement {
  std::string nodeId;
  int64_t epoch = 0;       // Rises with each move. A save under an earlier one is refused.
  bool isClaimed = false;  // The node has taken it up.
};

// A copy in the object store of a sandbox at rest, in the form of a snapshot.
struct Archive {
  std::string id;
  std::string platform;  // vmm::Platform::describe() of its memory. Empty if it has none.
  Time madeAt;
  bool isCurrent = false;  // The sandbox has not run since, so any node can have it.
};

struct Sandbox {
  std::string id;
  std::string organizationId;
  std::optional<std::string> name;
  State state = State::Creating;
  // Why it is in that state, when no request put it there or something was lost on the way: a word
  // for programs ("guest_panic") and a sentence for people. Otherwise empty.
  std::string reason;
  std::string message;

  std::string templateReference;  // As the client wrote it.
  std::string templateName;       // The canonical name.
  std::string templateDigest;     // Empty until its create has resolved the reference.
  RequestedResources requested;
  vmm::Shape shape;
  StringMap environment;
  json::object metadata;
  Inbound inbound;
  std::optional<bool> allowsInternet;  // What its creator asked for.
  json::object network;                // See control/network/policies.h.
  std::optional<Expiry> expiry;
  // Stages that take the place of an expiry, unless it is empty. See
  // control/lifecycle/idle_policy.h.
  json::object autoLifecycle;
  // The last use and the last command while it ran. They are saved only along with other changes.
  Time accessedAt;
  Time commandedAt;
  // Only while it runs or is paused, or the server suspended it in order to stop.
  std::optional<Time> expiresAt;

  std::string vmm;                           // "qemu" or "firecracker"
  std::string isolation;                     // "kvm" or "emulated"
  std::string startedFrom;                   // "pool", "snapshot" or "boot"
  int64_t boots = 0;                         // Rises when the guest's processes are lost.
  std::optional<State> stateBeforeShutdown;  // Set if the server suspended it in order to stop.
  // Its state is a passing one, of a step that neither found nor starts a VM. Not stored.
  bool changesWithoutVm = false;

  Time createdAt;
  Time startedAt;  // When its latest run began: at its creation, a restore or a boot.
  Time updatedAt;

  std::optional<Origin> origin;
  std::optional<SnapshotSchedule> snapshotSchedule;

  Placement placement;
  std::optional<Archive> archive;

  bool isStowed() const { return archive && archive->isCurrent; }
};

struct SandboxFilter {
  std::vector<State> states;  // Empty: all but Deleted.
  std::optional<std::string> templateName;
  std::optional<std::string> name;
  StringMap metadata;  // Numbers and booleans match by their JSON text.
  std::optional<Time> startedSince;
};

// A stretch of the order by `startedAt`, then id.
struct StartOrder {
  bool ascending = false;
  std::optional<std::pair<Time, std::string>> after;
  size_t limit = 0;
};

// Inserts or replaces. Throws movedAway() if the stored one has another node or epoch.
void saveSandbox(Transaction& transaction, const Sandbox& sandbox);
std::optional<Sandbox> findSandbox(Transaction& transaction, const std::string& id);
// Newest first, beginning after the id `after` unless that is empty.
std::vector<Sandbox> listSandboxes(Transaction& transaction, const std::string& organizationId,
                                   const SandboxFilter& filter, const std::string& after,
                                   size_t limit);
std::vector<Sandbox> listSandboxes(Transaction& transaction, const std::string& organizationId,
                                   const SandboxFilter& filter, const StartOrder& order);
// Of all organizations.
std::vector<Sandbox> undeletedSandboxes(Transaction& transaction);
// Those that meet an SQL condition on the table's columns.
std::vector<Sandbox> selectSandboxes(Transaction& transaction, std::string_view condition,
                                     const Row& parameters);
void purgeDeletedSandboxes(Transaction& transaction, Time before);

// Code::ServiceUnavailable: another node has the sandbox now, and would serve the request.
Error movedAway(const std::string& sandboxId);
bool isMovedAway(const Error& error);

}  // namespace sandlot::store
