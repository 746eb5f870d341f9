#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/stream.h"

namespace sandlot::link {
class Agent;
}

namespace sandlot::egress {

struct Policy;

// A connection that the policy allows, to a host and port that it intercepts.
struct Interception {
  std::shared_ptr<Stream> guest;     // With its ClientHello unread, or put back.
  std::shared_ptr<Stream> upstream;  // Dialled, with nothing sent yet.
  std::string host;                  // In lower case, without a trailing dot.
  uint16_t port = 0;
  // The sandbox's policy at this moment. It is asked for each request, and null ends the
  // connection.
  std::function<std::shared_ptr<const Policy>()> policy;
  // Optional. Told why a handshake or a request was refused, in words that hold no secret.
  std::function<void(const std::string& reason)> refused;
};

// Stands between a guest and an HTTPS server, and adds the headers that the policy's rules name.
class Interceptor {
 public:
  virtual ~Interceptor() = default;

  // Returns once the connection has ended, with both streams closed; closing them ends it early.
  // Nothing that the guest or the server sends makes it throw.
  virtual Task<> serve(Interception interception) = 0;
  // Makes the guest trust the certificates that serve() shows. Doing it again is harmless.
  virtual Task<> installTrust(const link::Agent& agent) const = 0;
};

}  // namespace sandlot::egress
