#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "egress/inject/interceptor.h"
#include "http/message.h"

namespace sandlot::egress {

struct ValuePart;

// For a head as it arrives, and again for the headers that are added to it.
inline constexpr uint32_t kMaxHeadBytes = 256 * 1024;

// The present value of a part that is not literal. It throws if there is none.
using SecretLookup = std::function<Task<std::string>(std::string organizationId, ValuePart part)>;

// What the guest is told in place of the server's answer.
struct Rejection {
  int status = 0;
  std::string reason;
};

// Checks that a request is for the connection's host, and sets the headers that the policy now in
// force gives it. Hop-by-hop headers must be gone already.
Task<std::optional<Rejection>> inject(http::RequestHead& request, const Interception& connection,
                                      const SecretLookup& lookUp);

}  // namespace sandlot::egress
