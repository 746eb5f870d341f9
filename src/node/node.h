#pragma once

#include <functional>
#include <set>

#include "image/release.h"
#include "link/host/channel.h"
#include "node/lifecycle.h"
#include "store/node_report.h"

namespace sandlot::egress {
class Network;
struct Policy;
}  // namespace sandlot::egress

namespace sandlot::node {

class Builder;
class Pools;
struct SnapshotRequest;

// All that a node needs to know of a sandbox. It keeps no records of its own.
struct SandboxSpec {
  std::string id;
  image::Release release;
  vmm::Shape shape;
  StringMap environment;
  std::shared_ptr<const egress::Policy> network;  // Null lets nothing out.
  std::string snapshot;  // For a rollback, and for a create that is not from the release itself.
  // In a fleet: a snapshot's id, for the sandbox's copy in the object store. With it, a suspend
  // succeeds only once that copy is safe, and otherwise leaves the sandbox as it was.
  std::string archive;
};

// What is really the case, between steps. See store::Sandbox for the fields.
struct Status {
  store::State state = store::State::Creating;
  std::string reason;
  std::string message;
  // These stay empty until this server has had a VM for the sandbox.
  std::string vmm;
  std::string isolation;
  std::string startedFrom;
};

struct BaseSnapshotInfo {
  vmm::Shape shape;
  std::string digest;
  uint64_t sizeBytes = 0;
};

// The sandboxes of one machine.
class Node {
 public:
  virtual ~Node() = default;

  // Takes over what an earlier server left of a sandbox that it last recorded as `recorded`.
  virtual Task<Status> recover(SandboxSpec spec, store::State recorded) = 0;
  // One at a time for each sandbox. After a failure, status() says where the sandbox stands.
  virtual Task<> perform(Step step, SandboxSpec spec) = 0;
  // Deleted if the node has nothing of it.
  virtual Task<Status> status(std::string id) = 0;
  // The listener hears the id of a sandbox whose VM has ended by itself.
  virtual void onEnded(std::function<void(const std::string&)> listener) = 0;

  // Throws link::Interrupted if the sandbox has no VM.
  virtual Task<std::shared_ptr<link::Channel>> openChannel(std::string id) = 0;
  virtual Task<std::string> console(std::string id) = 0;

  // Like a step, it must not overlap another. It leaves the sandbox as it was, and returns the
  // bytes that the snapshot added.
  virtual Task<uint64_t> capture(std::string id, SnapshotRequest request) = 0;
  virtual Task<> removeSnapshot(std::string snapshotId) = 0;
  // Call it once, before any of those is made.
  virtual Task<> keepOnlySnapshots(std::set<std::string> snapshotIds) = 0;
  // The blobs that sandboxes and snapshots depend on, apart from their releases' layers.
  virtual Task<std::set<std::string>> blobsInUse() = 0;

  // Makes the base snapshot for the release's own shape, so that the first create need not.
  virtual Task<> prepare(image::Release release) = 0;
  virtual Task<std::vector<BaseSnapshotInfo>> baseSnapshots(image::Release release) = 0;
  // Puts the spec's network policy in force, in whatever state the sandbox is.
  virtual Task<> applyNetwork(SandboxSpec spec) = 0;
  virtual egress::Network& network() = 0;
  virtual Pools& pools() = 0;
  virtual Builder& builder() = 0;

  // The next three are for a fleet, and must not overlap a step.
  // Copies a suspended, stopped or failed sandbox to `spec.archive`. From then on, as after a
  // suspend with an archive, its files here are only a cache, and status() may not know it.
  virtual Task<> stow(SandboxSpec spec) = 0;
  // Gives the sandbox the files of `spec.archive`, which may be any snapshot, unless it has just
  // those. Once this returns they are on disk to stay, and it is in `state`: Suspended, Stopped or
  // Failed. It takes the place of recover().
  virtual Task<> unstow(SandboxSpec spec, store::State state) = 0;
  // Ends its VM, adopted or not, and removes its files. It may have neither.
  virtual Task<> discard(std::string id) = 0;
  // Of all that have files here.
  virtual Task<std::vector<std::string>> sandboxIds() = 0;
  // It reads no disk.
  virtual store::NodeReport report() = 0;

  // Ends the VMs that are no sandbox's. Call it last.
  virtual Task<> close() = 0;
};

}  // namespace sandlot::node
