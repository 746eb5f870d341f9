#pragma once

#include "base/stream.h"

namespace sandlot::vmm::firecracker {

// Turns a new connection to Firecracker's vsock socket into one to the agent. The caller can cut
// the result at any time by closing `socket`.
Task<std::unique_ptr<Stream>> connectToAgent(std::shared_ptr<FdStream> socket);

}  // namespace sandlot::vmm::firecracker
