#pragma once

#include "base/stream.h"
#include "link/file_messages.h"
#include "link/host/agent.h"

namespace sandlot::link {

// Connects to a TCP port on the guest's 127.0.0.1, or else its ::1. If nothing listens, throws
// Code::FailedPrecondition with ECONNREFUSED. The stream survives cuts, but a new epoch makes it
// throw Interrupted. Closing or dropping it before both sides have finished is a reset, which may
// lose the last bytes written.
Task<std::unique_ptr<Stream>> connectToPort(Agent agent, uint16_t port);

}  // namespace sandlot::link
