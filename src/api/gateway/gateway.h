#pragma once

#include "api/api.h"
#include "api/gateway/subject.h"

namespace sandlot::api::gateway {

class Owner;

// Serves both listeners of a fleet's gateway. It answers what the database alone can answer, and
// relays the rest to the node that it concerns. It must live until the process ends.
class Gateway {
 public:
  // `local` is this process's own node, or null.
  static std::unique_ptr<Gateway> open(Services services, std::string_view peerKey, Owner* local);
  virtual ~Gateway() = default;

  virtual Task<> serve(Plane plane, http::Exchange& exchange) = 0;
  // Cuts the relayed answers that need never end, so that their clients resume elsewhere.
  virtual void cutStreams() = 0;
};

}  // namespace sandlot::api::gateway
