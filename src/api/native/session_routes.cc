// The data plane's routes for sessions that have events.

#include "api/native/errors.h"
#include "api/native/events.h"
#include "api/native/handlers.h"
#include "api/native/port_sessions.h"
#include "api/native/websocket.h"
#include "http/websocket.h"

namespace sandlot::api::native {
namespace {

// Empty if no header has one.
std::string tokenInHeaders(const http::Exchange& exchange) {
  for (const auto* name : {"token", "access_token", "data_plane_token"}) {
    if (exchange.target().parameter(name)) throw tokenInQuery();
  }
  const http::Headers& headers = exchange.request().headers;
  std::string_view token = headers.bearerToken();
  if (token.empty()) token = tokenInSubprotocols(exchange);
  if (!token.empty() && !control::isAttachToken(token)) {
    throw Error(Code::InvalidRequest,
                "that is not an attach token; send the session's attach.token, which begins with "
                "dpt_, and not an API key");
  }
  return std::string(token);
}

}  // namespace

Task<Reply> streamSession(const Call& call) {
  const std::string id = call.sessionId();
  const std::string token = tokenInHeaders(call.exchange);
  if (token.empty()) throw tokenMissing();
  control::AttachOptions options;
  options.cursor = call.lastEventId();
  const store::Session session = co_await call.services.sessions.authenticate(id, token);
  if (!store::hasEventStream(session.kind)) {
    throw Error(Code::InvalidRequest,
                "this kind of session has no event stream; use its attach.url");
  }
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
  if (session && store::isForPort(session->kind)) co_return co_await serveTcp(call, *session);
  if (!http::WebSocket::isRequested(call.exchange)) {
    throw Error(Code::InvalidRequest,
                "this URL takes a WebSocket; for server-sent events use the session's events_url");
  }
  co_await serveWebSocket(call, std::move(session));
  co_return Reply();
}

}  // namespace sandlot::api::native
