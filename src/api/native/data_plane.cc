// The data plane's listener, where a session's attach token is the only credential.

#include "api/native/errors.h"
#include "api/native/events.h"
#include "api/native/handlers.h"
#include "api/native/websocket.h"
#include "api/routes.h"
#include "http/websocket.h"

namespace sandlot::api {
namespace {

// Empty if no header has one.
std::string tokenInHeaders(const http::Exchange& exchange) {
  for (const auto* name : {"token", "access_token", "data_plane_token"}) {
    if (exchange.target().parameter(name)) {
      throw Error(Code::InvalidRequest,
                  "a token in the query would end up in logs; send 'Authorization: Bearer TOKEN'");
    }
  }
  const http::Headers& headers = exchange.request().headers;
  std::string_view token = headers.bearerToken();
  if (token.empty()) token = native::tokenInSubprotocols(exchange);
  if (!token.empty() && !control::isAttachToken(token)) {
    throw Error(Code::InvalidRequest,
                "that is not an attach token; send the session's attach.token, which begins with "
                "dpt_, and not an API key");
  }
  return std::string(token);
}

Task<Reply> dispatch(const Services& services, http::Exchange& exchange) {
  static const Router router = dataPlaneRoutes();
  if (allowAnyOrigin(exchange)) co_return Reply{204};
  http::Match match = findRoute(router, exchange);
  const Call call{services, exchange, std::move(match.parameters)};
  co_return co_await router[match].handler(call);
}

Task<> serve(std::shared_ptr<const Services> services, http::Exchange& exchange) {
  Reply reply;
  try {
    reply = co_await dispatch(*services, exchange);
  } catch (const std::exception&) {
    reply = native::dataPlaneFailure(exchange, Refusal::current());
  }
  co_await send(exchange, std::move(reply));
}

}  // namespace

http::Handler dataPlaneHandler(Services services) {
  return [shared = std::make_shared<const Services>(std::move(services))](
             http::Exchange& exchange) { return serve(shared, exchange); };
}

namespace native {

Task<Reply> streamSession(const Call& call) {
  const std::string id = call.sessionId();
  const std::string token = tokenInHeaders(call.exchange);
  if (token.empty()) {
    throw Error(Code::Unauthorized,
                "send the session's attach.token as 'Authorization: Bearer TOKEN'");
  }
  control::AttachOptions options;
  options.cursor = call.lastEventId();
  const store::Session session = co_await call.services.sessions.authenticate(id, token);
  http::EventWriter writer(call.exchange);
  if (call.exchange.method() == "HEAD") {
    co_await writer.begin();  // It must not start the process.
    co_return Reply();
  }
  const auto attachment =
      co_await call.services.sessions.attach(session, options, after(control::kArrivalPatience));
  const Attached attached(call.exchange, attachment);
  co_await writer.begin();
  co_await relayEvents(*attached, writer);
  co_return Reply();
}

Task<Reply> attachSession(const Call& call) {
  const std::string id = call.sessionId();
  const std::string token = tokenInHeaders(call.exchange);
  std::optional<store::Session> session;
  if (!token.empty()) session = co_await call.services.sessions.authenticate(id, token);
  if (!http::WebSocket::isRequested(call.exchange)) {
    throw Error(Code::InvalidRequest,
                "this URL takes a WebSocket; for server-sent events use the session's events_url");
  }
  co_await serveWebSocket(call, std::move(session));
  co_return Reply();
}

}  // namespace native
}  // namespace sandlot::api
