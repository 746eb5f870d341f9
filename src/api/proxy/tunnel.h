#pragma once

#include "http/websocket.h"

namespace sandlot::api::proxy {

// Carries a TCP connection as binary messages, until it has ended. With `halfClose` an empty
// message ends one direction. Without it, the end of either closes the socket.
Task<> tunnel(http::Exchange& exchange, std::shared_ptr<http::WebSocket> socket,
              std::shared_ptr<Stream> guest, bool halfClose);

}  // namespace sandlot::api::proxy
