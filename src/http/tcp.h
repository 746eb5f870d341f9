#pragma once

#include <functional>
#include <memory>

#include "base/stream.h"
#include "http/url.h"

namespace sandlot::http {

Task<Fd> listenTcp(Endpoint endpoint);
// Empty, with errno set, if there is none to accept or that fails.
Fd acceptTcp(int listener, Endpoint& peer);
// Tries each address of the host in turn.
Task<std::shared_ptr<Stream>> connectTcp(Endpoint endpoint);
Task<std::shared_ptr<FdStream>> connectTcp(Endpoint endpoint, Deadline deadline);

Endpoint localEndpoint(int socket);
// Whether the peer has closed its side. Input need not have been read.
bool peerHasClosed(int socket);
// Whether all that was written has gone out, acknowledged or not.
bool hasSentAll(int socket);
// Sends without delay, and probes: quiet streams have no time limit, so nothing else can tell that
// a peer has vanished. Sockets from acceptTcp() and connectTcp() have it already.
void tuneTcp(int socket);
// Has a quiet connection fail within about 15 seconds of its peer's vanishing, not in minutes.
void probeOften(int socket);
// Makes closing the socket reset the connection.
void resetOnClose(int socket);

// Calls `action` from the loop once peerHasClosed(), unless the result has been destroyed.
[[nodiscard]] std::shared_ptr<void> whenPeerCloses(int socket, std::function<void()> action);

}  // namespace sandlot::http
