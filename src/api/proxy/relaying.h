#pragma once

#include "http/client.h"
#include "http/exchange.h"

// What the proxy into guests and the relay to nodes have in common.
namespace sandlot::api::proxy {

bool asksForUpgrade(const http::Exchange& exchange);
// Of the headers that concern one connection, only an upgrade's go on.
void keepEndToEnd(http::Headers& headers, bool upgrading);

// Gives the exchange the response's headers, and returns the length of its body if it has one.
std::optional<uint64_t> adoptHead(http::Exchange& exchange, http::ResponseHead head);
// Copies the response's body, and ends the exchange's.
Task<> relayBody(http::Call& from, http::Exchange& to);

}  // namespace sandlot::api::proxy
