#pragma once

// Which sandbox and port an E2B data-plane request means, and the way there.

#include "api/call.h"
#include "api/refusal.h"

namespace sandlot::api::e2b {

inline constexpr uint16_t kEnvdPort = 49983;

// E2B's id is the 32 hex digits of the sandbox's UUID.
std::string toE2bId(std::string_view sandboxId);
// Empty if no sandbox could have that id.
std::string fromE2bId(std::string_view e2bId);

struct Destination {
  std::string e2bId;      // As the client wrote it.
  std::string sandboxId;  // "sbx_...", or empty if no sandbox could have that id.
  uint16_t port = 0;
};

// From the routing headers, or else from "Host: <port>-<id>.<domain>". Empty if the request names
// no sandbox. A malformed port header is Code::InvalidRequest.
std::optional<Destination> destinationOf(const Services& services, const http::Exchange& exchange);
std::optional<Destination> destinationOf(const http::Headers& headers, std::string_view domain);

// Both are derived from the server's secret, so they outlive pauses and restarts.
std::string envdToken(const Services& services, std::string_view sandboxId);
std::string trafficToken(const Services& services, std::string_view sandboxId);

struct SandboxToken {
  Destination destination;
  std::string envdToken;
};

// Of every organization's sandboxes, for a signed URL that names none.
std::vector<SandboxToken> allEnvdTokens(const Services& services);

// These two are 502, in the words that E2B's clients look for.
Refusal sandboxNotFound(const Destination& destination);
Refusal portNotOpen(const Destination& destination);

// Throws sandboxNotFound() unless the sandbox runs, is on its way there, or resumes on traffic. It
// wakes nothing and does not count as an access, so call it before checking credentials.
store::Inbound inboundOf(const Services& services, const Destination& destination);

// Resumes a sandbox that resumes on traffic, and waits until it runs. Otherwise throws
// sandboxNotFound(). Check credentials first.
Task<control::Access> reach(const Services& services, Destination destination,
                            control::Use use = control::Use::Access);

// E2B's {code, message}, with sandboxId and port for the two above. The data listener answers so
// when an E2B handler throws, and takes control::isNotRunning() for sandboxNotFound().
Reply failure(http::Exchange& exchange, const Refusal& refusal);

}  // namespace sandlot::api::e2b
