#pragma once

#include "egress/gateway.h"
#include "link/host/net.h"

// The name server that a guest sees.
namespace sandlot::egress {

// Empty if the query is malformed.
Task<std::optional<std::string>> answerQuery(Gateway& gateway, std::string bytes,
                                             Protocol protocol);

// Accepts a connection to the name server, and answers its queries until one is malformed.
Task<> serveNamesOverTcp(std::shared_ptr<Gateway> gateway, link::Agent agent, uint64_t attempt);

}  // namespace sandlot::egress
