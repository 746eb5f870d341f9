#pragma once

#include "image/library.h"
#include "node/base_snapshots.h"
#include "node/node.h"
#include "vmm/driver.h"

namespace sandlot::store {
class Objects;
}

namespace sandlot::node {

// What a node of a fleet has beyond a standalone one.
struct SharedStorage {
  store::Objects* objects = nullptr;
  int64_t cacheMib = 0;  // What it keeps of those objects, beyond what its VMs need.
};

// The node of this machine. `memoryMib` is what it may promise in all; unset, what the host has.
Task<std::unique_ptr<Node>> openLocalNode(vmm::Driver& driver, image::Library& library,
                                          egress::Network& network, fs::path dataDir,
                                          std::optional<int64_t> memoryMib,
                                          PolicyCompiler compile = nullptr,
                                          SharedStorage shared = SharedStorage());

}  // namespace sandlot::node
