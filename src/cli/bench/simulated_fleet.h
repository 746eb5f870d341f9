#pragma once

#include "store/nodes.h"
#include "store/postgres/scratch_schema.h"

namespace sandlot::cli {

// Nodes that have no VMs, in a schema of their own. They renew their leases as often as real ones
// do, and claim what they are given.
class SimulatedFleet {
 public:
  // It blocks.
  SimulatedFleet(const std::string& databaseUrl, int nodeCount);

  std::string url() const { return schema_.url(); }

  // Publishes `base` and lets the nodes join, so that a gateway can become ready.
  Task<> join();
  // Adds running sandboxes, each with its finished create. A gateway must have started before.
  Task<> populate(int64_t sandboxCount);
  Task<> renewLeasesUntil(const bool& stopped);
  // Its node claims the sandbox, or this throws. Then it goes, so the fleet keeps its size.
  Task<> claimAndForget(std::string sandboxId);

 private:
  store::postgres::ScratchSchema schema_;
  std::unique_ptr<store::Database> database_;
  std::vector<store::Node> nodes_;
};

}  // namespace sandlot::cli
