#pragma once

#include "api/call.h"

// The reverse proxy into a guest's ports, for both APIs.
namespace sandlot::api::proxy {

struct Forwarding {
  uint16_t port = 0;
  bool tls = false;  // The guest speaks it on that port. Its certificate is not checked.
  // What the guest is to get, but for the headers that concern one connection.
  http::RequestHead request;
  // Named in the answer to an upgrade if the guest names none.
  std::string subprotocol;
  // If set, the body of a 200 is read whole and replaced by the result.
  std::function<std::string(const std::string&)> rewrite;
  // The answer when the guest gives none. If nothing listens, the error has ECONNREFUSED.
  std::function<Reply(const Error&)> onFailure;
};

// The client's request for that port, without Sandlot's routing headers and the sandbox's tokens.
Forwarding prepare(const Services& services, const http::Exchange& exchange,
                   std::string_view sandboxId, uint16_t port);
// Gives the guest another Host, and the client's own as X-Forwarded-Host.
void maskHost(Forwarding& forwarding, std::string_view host);

// Relays the request and its answer, with no time limit. Aborting the exchange ends it.
Task<> forward(http::Exchange& exchange, link::Agent agent, Forwarding forwarding);

}  // namespace sandlot::api::proxy
