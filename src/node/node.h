#pragma once

#include <functional>
#include <set>

#include "image/release.h"
#include "link/host/channel.h"
#include "node/lifecycle.h"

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

  // Ends the VMs that are no sandbox's. Call it last.
  virtual Task<> close() = 0;
};

}  // namespace sandlot::node
