// The data plane's side of port and protocol sessions.

#include "api/native/port_sessions.h"

#include <fmt/format.h>

#include "api/native/errors.h"
#include "api/native/handlers.h"
#include "api/proxy/cdp.h"
#include "api/proxy/proxy.h"
#include "api/proxy/session_hold.h"
#include "api/proxy/tokens.h"
#include "api/proxy/tunnel.h"
#include "base/text.h"
#include "control/sessions/port.h"
#include "link/host/ports.h"

namespace sandlot::api::native {
namespace {

using control::PortProtocol;

Reply upstreamFailure(http::Exchange& exchange, uint16_t port, const Error& error) {
  if (control::isNotRunning(error)) return dataPlaneFailure(exchange, {409, error});
  const std::string message =
      error.systemError() == ECONNREFUSED
          ? error.what()
          : fmt::format("port {} gave no usable answer: {}", port, error.what());
  return dataPlaneFailure(exchange, {502, Error(Code::OperationFailed, message)});
}

// Other credentials, in the query too, are the guest's business.
std::string requireToken(const http::Exchange& exchange) {
  for (const auto& [name, value] : exchange.target().query) {
    if (control::isAttachToken(value)) throw tokenInQuery();
  }
  const std::string_view token = proxy::attachTokenIn(exchange.request().headers);
  if (token.empty()) throw tokenMissing();
  return std::string(token);
}

// What follows the route's own segments, still encoded as the client sent it.
std::string targetInGuest(const Call& call, std::string_view target) {
  const size_t own = call.exchange.target().segments.front() == "api" ? 5 : 4;
  size_t end = 0;
  for (size_t count = 0; count < own && end < target.size(); ++count) {
    end = std::min(target.find_first_of("/?", end + 1), target.size());
  }
  const std::string rest(target.substr(end));
  return rest.starts_with('/') ? rest : "/" + rest;
}

void adaptForCdp(const Call& call, proxy::Forwarding& forwarding, const std::string& prefix) {
  // Chrome refuses WebSockets from origins that it was not told of. Here the token has decided.
  forwarding.request.headers.remove("Origin");
  if (!proxy::listsDebuggerUrls(forwarding.request.target)) return;
  forwarding.request.headers.remove("Accept-Encoding");
  const bool secure =
      call.exchange.secure() || call.exchange.header("X-Forwarded-Proto") == "https";
  forwarding.rewrite = [secure, base = validUtf8(call.exchange.header("Host")) +
                                       prefix](const std::string& body) {
    return proxy::rewriteDebuggerUrls(body, secure, base);
  };
}

proxy::Forwarding plan(const Call& call, const store::Session& session,
                       const control::PortTarget& target) {
  http::Exchange& exchange = call.exchange;
  const std::string prefix = "/v1/sessions/" + session.id + "/proxy";
  auto forwarding = proxy::prepare(call.services, exchange, session.sandboxId, target.port);
  forwarding.request.target = targetInGuest(call, forwarding.request.target);
  forwarding.request.headers.set("X-Forwarded-Prefix", prefix);
  // Chrome and many development servers answer to no other name.
  proxy::maskHost(forwarding, fmt::format("localhost:{}", target.port));
  if (target.protocol == PortProtocol::Cdp) adaptForCdp(call, forwarding, prefix);
  forwarding.onFailure = [&exchange, port = target.port](const Error& error) {
    return upstreamFailure(exchange, port, error);
  };
  return forwarding;
}

bool wantsHalfClose(const http::Exchange& exchange) {
  const std::string_view value = exchange.target().parameter("half_close").value_or("false");
  if (value != "true" && value != "false") {
    throw Error(Code::InvalidRequest, "half_close must be true or false")
        .with("field", "half_close");
  }
  return value == "true";
}

}  // namespace

Task<Reply> serveTcp(const Call& call, store::Session session) {
  const auto [port, protocol] = control::portTargetOf(session).value();
  if (protocol != PortProtocol::Tcp) {
    throw Error(Code::InvalidRequest,
                "this session is served at its attach.url, which ends in /proxy");
  }
  if (!http::WebSocket::isRequested(call.exchange)) {
    throw Error(Code::InvalidRequest,
                "a tcp session takes a WebSocket; for plain requests make one with protocol http");
  }
  const bool halfClose = wantsHalfClose(call.exchange);
  const auto hold = co_await proxy::SessionHold::take(call.services, call.exchange, session);
  std::shared_ptr<Stream> guest;
  try {
    guest = co_await link::connectToPort(hold->agent(), port);
  } catch (const Error& error) {
    co_return upstreamFailure(call.exchange, port, error);
  }
  http::WebSocketOptions options;
  options.subprotocol = proxy::attachTokenInSubprotocols(call.exchange.request().headers);
  const auto socket = co_await http::WebSocket::accept(call.exchange, options);
  co_await proxy::tunnel(call.exchange, socket, guest, halfClose);
  co_return Reply();
}

Task<Reply> proxySession(const Call& call) {
  const std::string id = call.sessionId();
  const std::string token = requireToken(call.exchange);
  const store::Session session = co_await call.services.sessions.authenticate(id, token);
  const auto target = control::portTargetOf(session);
  if (!target) {
    throw Error(Code::InvalidRequest,
                "only port and protocol sessions have a proxy; use this session's attach.url");
  }
  if (target->protocol == PortProtocol::Tcp) co_return co_await serveTcp(call, session);
  const auto hold = co_await proxy::SessionHold::take(call.services, call.exchange, session);
  proxy::Forwarding forwarding = plan(call, session, *target);
  co_await proxy::forward(call.exchange, hold->agent(), std::move(forwarding));
  co_return Reply();
}

}  // namespace sandlot::api::native
