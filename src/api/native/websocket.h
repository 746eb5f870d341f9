#pragma once

#include "api/call.h"

namespace sandlot::api::native {

// The attach token that a browser offers as a subprotocol, or empty.
std::string_view tokenInSubprotocols(const http::Exchange& exchange);

// Accepts the socket and serves it to its end. Without a `session`, the first frame must bring the
// token.
Task<> serveWebSocket(const Call& call, std::optional<store::Session> session);

}  // namespace sandlot::api::native
