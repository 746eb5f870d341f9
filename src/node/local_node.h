#pragma once

#include "image/library.h"
#include "node/base_snapshots.h"
#include "node/node.h"
#include "vmm/driver.h"

namespace sandlot::node {

// The node of this machine. `memoryMib` is what it may promise in all; unset, what the host has.
// If the library has a depot it is a fleet's, and keeps `cacheMib` of what it could download again.
Task<std::unique_ptr<Node>> openLocalNode(vmm::Driver& driver, image::Library& library,
                                          egress::Network& network, fs::path dataDir,
                                          std::optional<int64_t> memoryMib,
                                          PolicyCompiler compile = nullptr, int64_t cacheMib = 0);

}  // namespace sandlot::node
