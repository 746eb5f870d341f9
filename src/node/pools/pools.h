#pragma once

#include "node/node.h"

namespace sandlot::node {

struct Host;
class Sandbox;

// A pool fills to the number of creates in the last minute, kept between `least` and `most`.
struct PoolTarget {
  std::string id;
  image::Release release;
  vmm::Shape shape;
  size_t least = 0;
  size_t most = 0;
  size_t refillPerTick = 1;  // A tick is a second.
  size_t mostWarming = 1;
};

// VMs that run and are warmed up before anybody asks. Each is given out once, and none is stored.
class Pools {
 public:
  // Their folders are in `folder`, which must be on the sandboxes' file system.
  Pools(Host& host, fs::path folder);
  // Those of a gateway, which stay empty.
  Pools() : closed_(true) {}
  ~Pools();

  // Ends the VMs that a crash left.
  Task<> sweep();
  // For a sandbox that left a pool under an earlier server, once that VM has ended.
  Task<> removeFormerPath(std::string sandboxId);
  // Ends all VMs, for good.
  Task<> close();

  // Replaces the earlier targets. VMs of another release or shape are ended.
  void setTargets(std::vector<PoolTarget> targets);
  store::PoolReport status(const std::string& id) const;
  std::vector<store::PoolReport> report() const;
  // The memory that they would give back.
  int64_t heldMib() const;

  // A running sandbox in `folder`, or null if no pool has a VM ready for it.
  Task<std::shared_ptr<Sandbox>> take(SandboxSpec spec, fs::path folder);

 private:
  struct Slot;
  struct Pool;

  Task<> tend(std::shared_ptr<Pool> pool);
  void refill(const std::shared_ptr<Pool>& pool, size_t wanted);
  Task<> keep(std::shared_ptr<Pool> pool, std::shared_ptr<Slot> slot);
  void giveBack(int64_t mib);

  Host* host_ = nullptr;
  fs::path folder_;
  std::map<std::string, std::shared_ptr<Pool>> pools_;
  std::map<std::string, fs::path> formerPaths_;  // By sandbox, the links that the sweep has left.
  size_t keeping_ = 0;
  Signal changed_;
  bool closed_ = false;
};

}  // namespace sandlot::node
