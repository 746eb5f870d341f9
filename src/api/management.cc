// The management listener: what every request goes through before its handler.

#include "api/e2b/listeners.h"
#include "api/native/errors.h"
#include "api/routes.h"
#include "base/ids.h"

namespace sandlot::api {
namespace {

constexpr size_t kMaxRequestIdBytes = 128;
constexpr size_t kMaxKeyBytes = 1024;

bool isRequestId(std::string_view text) {
  return !text.empty() && text.size() <= kMaxRequestIdBytes &&
         std::ranges::all_of(text, [](unsigned char letter) {
           return std::isalnum(letter) != 0 || letter == '.' || letter == '_' || letter == ':' ||
                  letter == '-';
         });
}

std::string requestIdOf(const http::Exchange& exchange) {
  for (const auto* name : {"X-Request-Id", "X-Correlation-Id"}) {
    if (isRequestId(exchange.header(name))) return std::string(exchange.header(name));
  }
  return newId("req_");
}

Task<control::Caller> authorize(const Call& call, Needs needs) {
  const http::Headers& headers = call.exchange.request().headers;
  const std::string key(headers.bearerToken());
  if (key.empty()) {
    throw Error(Code::Unauthorized,
                "send an API key as 'Authorization: Bearer KEY'; `sandlot env` prints one");
  }
  const auto caller = co_await call.services.tenants.authenticate(key, control::Surface::Native);
  if (headers.find("X-Space-Federated-Org-Id") || headers.find("X-Space-Federated-User-Id")) {
    throw Error(
        Code::Forbidden,
        "the API key is not trusted for federation; leave out the x-space-federated headers");
  }
  if (needs == Needs::User && caller.userId.empty()) {
    throw Error(Code::Forbidden,
                "the API key is tied to no user, so it may only read; use a key with a user_id");
  }
  if (needs == Needs::Operator && !caller.operates) {
    throw Error(Code::Forbidden, "only an administrator of the managing organization may do this");
  }
  co_return caller;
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

Task<Reply> dispatch(const Services& services, const Router& router, http::Exchange& exchange) {
  if (allowAnyOrigin(exchange)) co_return Reply{204};
  http::Match match = findRoute(router, exchange);
  const Route& route = router[match];
  Call call{services, exchange, std::move(match.parameters)};
  call.keyScope = std::string(route.method) + " " + std::string(route.pattern);
  if (route.needs != Needs::Nothing) call.caller = co_await authorize(call, route.needs);
  checkIdempotencyKey(exchange, route.key);
  co_return co_await route.handler(call);
}

Task<> serve(std::shared_ptr<const Services> services, http::Exchange& exchange) {
  static const Router router = managementRoutes();
  const std::string requestId = requestIdOf(exchange);
  exchange.responseHeaders().set("X-Request-Id", requestId);
  std::optional<Reply> reply = co_await e2b::serveManagement(*services, exchange);
  try {
    if (!reply) reply = co_await dispatch(*services, router, exchange);
  } catch (const std::exception&) {
    reply = native::managementFailure(exchange, Refusal::current(), requestId);
  }
  co_await send(exchange, std::move(*reply));
}

}  // namespace

http::Handler managementHandler(Services services) {
  return [shared = std::make_shared<const Services>(std::move(services))](
             http::Exchange& exchange) { return serve(shared, exchange); };
}

}  // namespace sandlot::api
