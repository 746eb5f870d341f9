#pragma once

#include "api/call.h"

// E2B's share of each listener. Both give nothing for a request that is not E2B's, and turn every
// failure into a reply.
namespace sandlot::api::e2b {

Task<std::optional<Reply>> serveManagement(const Services& services, http::Exchange& exchange,
                                           Visit& visit);
Task<std::optional<Reply>> serveDataPlane(const Services& services, http::Exchange& exchange);

}  // namespace sandlot::api::e2b
