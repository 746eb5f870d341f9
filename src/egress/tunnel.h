#pragma once

#include "egress/policy/policy.h"
#include "egress/sockets.h"

namespace sandlot::egress {

// Has a proxy, to which the stream leads, connect it to the target. The proxy is given the address
// and never a name, so what it dials is what the policy was asked about. Throws if it will not.
Task<> openTunnel(Stream& stream, const UpstreamProxy& proxy, Peer target);

}  // namespace sandlot::egress
