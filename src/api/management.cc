// The management listener: what every request goes through before its handler.

#include "api/auth/visit.h"
#include "api/e2b/listeners.h"
#include "api/metrics/metrics.h"
#include "api/native/errors.h"
#include "api/routes.h"

namespace sandlot::api {
namespace {

constexpr size_t kMaxKeyBytes = 1024;

Task<control::Caller> authorizeBearer(const Call& call) {
  const http::Headers& headers = call.exchange.request().headers;
  const std::string key(headers.bearerToken());
  if (key.empty()) {
    throw Error(Code::Unauthorized,
                "send an API key as 'Authorization: Bearer KEY'; `sandlot env` prints one");
  }
  co_await call.visit->authenticate(key, control::Surface::Native);
  if (headers.find("X-Space-Federated-Org-Id") || headers.find("X-Space-Federated-User-Id")) {
    throw Error(
        Code::Forbidden,
        "the API key is not trusted for federation; leave out the x-space-federated headers");
  }
  co_return call.visit->authorize();
}

void checkIdempotencyKey(const http::Exchange& exchange, IdempotencyKey rule) {
  const auto key = exchange.request().headers.find("Idempotency-Key");
  if (rule == IdempotencyKey::Unused || (rule == IdempotencyKey::Optional && !key)) return;
  if (!key) {
    throw Error(Code::InvalidRequest,
                "this request needs an Idempotency-Key header; send a new value, such as a UUID, "
                "and the same one if you retry");
  }
  const auto printable = [](char letter) { return letter >= ' ' && letter <= '~'; };
  if (key->empty() || key->size() > kMaxKeyBytes || !std::ranges::all_of(*key, printable)) {
    throw Error(Code::InvalidRequest,
                "the Idempotency-Key header must be 1 to 1024 printable ASCII characters");
  }
}

Task<Reply> dispatch(const Services& services, const Router& router, http::Exchange& exchange,
                     Visit& visit) {
  if (allowAnyOrigin(exchange)) co_return Reply{204};
  http::Match match = findRoute(router, exchange);
  const Route& route = router[match];
  visit.follow(route, match.parameters);
  Call call{services, exchange, std::move(match.parameters)};
  call.keyScope = std::string(route.method) + " " + std::string(route.pattern);
  call.visit = &visit;
  if (route.needs != Needs::Nothing) call.caller = co_await authorizeBearer(call);
  checkIdempotencyKey(exchange, route.key);
  co_return co_await route.handler(call);
}

Task<> serve(std::shared_ptr<const Services> services, http::Exchange& exchange) {
  static const Router router = managementRoutes();
  const std::string requestId = requestIdOf(exchange);
  exchange.responseHeaders().set("X-Request-Id", requestId);
  Visit visit(*services, exchange);
  std::optional<Reply> reply = co_await e2b::serveManagement(*services, exchange, visit);
  try {
    if (!reply) reply = co_await dispatch(*services, router, exchange, visit);
  } catch (const std::exception&) {
    visit.fail(Error::current());
    reply = native::managementFailure(exchange, Refusal::current(), requestId);
  }
  visit.finish(*reply, requestId);
  co_await send(exchange, std::move(*reply));
}

}  // namespace

http::Handler managementHandler(Services services) {
  return [shared = std::make_shared<const Services>(std::move(services))](
             http::Exchange& exchange) { return serve(shared, exchange); };
}

}  // namespace sandlot::api
