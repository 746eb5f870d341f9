// The data plane's listener, where a session's attach token is the only credential.

#include "api/e2b/listeners.h"
#include "api/metrics/metrics.h"
#include "api/native/errors.h"
#include "api/proxy/tokens.h"
#include "api/routes.h"

namespace sandlot::api {
namespace {

Task<Reply> dispatch(const Services& services, http::Exchange& exchange) {
  static const Router router = dataPlaneRoutes();
  // A browser's preflight has no token, so an OPTIONS with one is meant for a guest's port.
  const bool isOptions = allowAnyOrigin(exchange);
  if (isOptions && proxy::attachTokenIn(exchange.request().headers).empty()) co_return Reply{204};
  http::Match match = findRoute(router, exchange);
  noteRoute(exchange, router[match].pattern);
  const Call call{services, exchange, std::move(match.parameters)};
  co_return co_await router[match].handler(call);
}

Task<> serve(std::shared_ptr<const Services> services, http::Exchange& exchange) {
  std::optional<Reply> reply = co_await e2b::serveDataPlane(*services, exchange);
  try {
    if (!reply) reply = co_await dispatch(*services, exchange);
  } catch (const std::exception&) {
    reply = native::dataPlaneFailure(exchange, Refusal::current());
  }
  co_await send(exchange, std::move(*reply));
}

}  // namespace

http::Handler dataPlaneHandler(Services services) {
  return [shared = std::make_shared<const Services>(std::move(services))](
             http::Exchange& exchange) { return serve(shared, exchange); };
}

}  // namespace sandlot::api
