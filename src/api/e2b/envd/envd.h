#pragma once

#include "api/api.h"
#include "api/e2b/destination.h"
#include "http/router.h"

// What E2B serves from inside each guest, on port 49983. Here it is translated on the host onto the
// sandbox's agent. Both functions check credentials, and throw what failure() is to answer.
namespace sandlot::api::e2b::envd {

// A request that names a sandbox and envd's port.
Task<> serve(const Services& services, http::Exchange& exchange, Destination destination);

// All that serve() answers, with each RPC by its name.
std::vector<http::Route> listRoutes();

// Whether a request that names no sandbox is for serveSignedUrl(): /files, with a signature.
bool isSignedUrl(const http::Target& target);
inline bool isSignedUrl(const http::Exchange& exchange) { return isSignedUrl(exchange.target()); }
Task<> serveSignedUrl(const Services& services, http::Exchange& exchange);

}  // namespace sandlot::api::e2b::envd
