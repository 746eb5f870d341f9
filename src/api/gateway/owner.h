#pragma once

#include "api/api.h"
#include "api/gateway/envelope.h"
#include "api/gateway/recent.h"

namespace sandlot::control {
class Member;
}

namespace sandlot::api::gateway {

// A node's end of the relay. Its handlers see each request as the gateway got it.
class Owner {
 public:
  Owner(Services services, control::Member& member);

  const std::string& nodeId() const;
  // The cluster listener's handler.
  Task<> serveRelayed(http::Exchange& exchange);
  // For a gateway in this process. False, with nothing sent, if the request is not this node's.
  Task<bool> serveDirectly(http::Exchange& exchange, Envelope envelope);

 private:
  struct Handlers {
    http::Handler management;
    http::Handler data;

    const http::Handler& of(Plane plane) const { return plane == Plane::Data ? data : management; }
  };

  Task<bool> serve(http::Exchange& exchange, const http::RequestHead& request,
                   const Envelope& envelope, const Handlers& handlers);
  Task<bool> isAddressee(const Envelope& envelope);
  std::shared_ptr<const Handlers> handlersFor(const std::string& domain);

  Services services_;
  control::Member& member_;
  Handlers direct_;  // The gateway counts and logs these requests.
  Recent<std::shared_ptr<const Handlers>> handlersByDomain_;
};

}  // namespace sandlot::api::gateway
