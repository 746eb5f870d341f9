#pragma once

#include "api/api.h"
#include "store/nodes.h"

namespace sandlot::api {

// The node that must answer a request to a gateway's management listener, if it is about builds,
// uploads or garbage, in either API. Otherwise empty. It reads no body and checks no key.
// Code::ServiceUnavailable if no node is up.
Task<std::optional<store::Node>> templateNodeFor(const Services& services,
                                                 const http::Exchange& exchange);

}  // namespace sandlot::api
