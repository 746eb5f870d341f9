#pragma once

#include <string_view>

#include "http/tls.h"

// Connections between processes that share a key, over mutual TLS 1.3. A server with a
// ServerOptions::peerKey answers each request's head with "102 Processing" before it acts, so its
// clients can tell a slow answer from a peer that has gone.
namespace sandlot::http {

// For either end. It proves that it has these 32 bytes, and takes only peers that prove the same.
TlsContext peerContext(std::string_view key);

// Closing the stream resets the connection, unless it has been finished.
Task<std::shared_ptr<Stream>> connectToPeer(Endpoint endpoint, TlsContext context,
                                            Duration patience);

}  // namespace sandlot::http
