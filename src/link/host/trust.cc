#include "link/host/trust.h"

#include "link/host/caller.h"
#include "link/trust_protocol.h"

namespace sandlot::link {

Task<> installTrust(const Agent& agent, std::string certificate, std::string subjectHash) {
  const TrustRequest request{std::move(certificate), std::move(subjectHash)};
  return tell(makeCall(agent, Method::Trust, request));
}

}  // namespace sandlot::link
