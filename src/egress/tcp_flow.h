#pragma once

#include "egress/gateway.h"
#include "link/host/net.h"

namespace sandlot::egress {

// Judges, dials and carries one connection. It counts against the cap from this call on.
Task<> serveConnection(std::shared_ptr<Gateway> gateway,
                       std::shared_ptr<link::OutgoingTraffic> traffic, uint64_t attempt,
                       Destination destination);

}  // namespace sandlot::egress
