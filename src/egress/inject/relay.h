#pragma once

#include <memory>

#include "egress/inject/injection.h"

namespace sandlot::egress {

// Carries HTTP/1.1 between two TLS streams, which lie over those of `connection`, until one ends.
// Every message is parsed and framed anew, so that a server finds the requests that were checked.
Task<> relay(const Interception& connection, std::shared_ptr<Stream> guest,
             std::shared_ptr<Stream> server, const SecretLookup& lookUp);

// Answers the guest's first request without a server.
Task<> rejectFirstRequest(const Interception& connection, std::shared_ptr<Stream> guest,
                          const Rejection& rejection);

}  // namespace sandlot::egress
