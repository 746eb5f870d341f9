#pragma once

#include "api/e2b/destination.h"

namespace sandlot::api::e2b {

// Serves a request that names a sandbox and a port other than envd's. A refusal is thrown, for
// failure() to put into words.
Task<> proxyToPort(const Services& services, http::Exchange& exchange, Destination destination);

}  // namespace sandlot::api::e2b
