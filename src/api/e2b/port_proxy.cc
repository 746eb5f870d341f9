#include "api/e2b/port_proxy.h"

#include <fmt/format.h>

#include "api/proxy/proxy.h"
#include "api/proxy/session_hold.h"
#include "api/proxy/tokens.h"
#include "base/crypto.h"
#include "control/ports.h"
#include "control/sessions/port.h"

namespace sandlot::api::e2b {
namespace {

using store::Visibility;

constexpr uint16_t kInterpreterPort = 49999;

// What was decided for the port itself comes before the sandbox's default.
Visibility visibilityOf(const Destination& destination, const store::Inbound& inbound,
                        const std::optional<store::Exposure>& exposure) {
  if (exposure && exposure->state == store::PortState::Open) return exposure->visibility;
  if (!exposure && inbound.everyPort) {
    return inbound.isPublic ? Visibility::Public : Visibility::Private;
  }
  throw Error(Code::Forbidden, fmt::format("port {0} is closed to traffic; open it with POST "
                                           "/v1/sandboxes/{1}/ports/{0}/open",
                                           destination.port, destination.sandboxId));
}

// The port session whose attach token the request has, if that is for this very port.
Task<std::optional<store::Session>> sessionOf(const Services& services,
                                              const http::Exchange& exchange,
                                              const Destination& destination) {
  const std::string token(proxy::attachTokenIn(exchange.request().headers));
  if (token.empty()) co_return std::nullopt;
  auto session = co_await services.sessions.findByToken(token);
  const auto target = session ? control::portTargetOf(*session) : std::nullopt;
  if (!target || target->port != destination.port || session->sandboxId != destination.sandboxId) {
    co_return std::nullopt;
  }
  co_return session;
}

Error tokenNeeded(const http::Exchange& exchange) {
  const bool hasOne = !exchange.header(proxy::kTrafficTokenHeader).empty() ||
                      !proxy::attachTokenIn(exchange.request().headers).empty();
  return {Code::Forbidden,
          fmt::format("the token for this private port is {}; send the sandbox's traffic token in "
                      "'e2b-traffic-access-token', or a current attach token of a session for this "
                      "port as 'Authorization: Bearer TOKEN'",
                      hasOne ? "invalid" : "missing")};
}

// E2B's clients send the sandbox's access token with a cell, but not with requests about contexts.
bool runsCell(const http::Exchange& exchange, const Destination& destination) {
  const auto& segments = exchange.target().segments;
  return destination.port == kInterpreterPort && !segments.empty() && segments.front() == "execute";
}

void requireAccessToken(const Services& services, const http::Exchange& exchange,
                        const Destination& destination) {
  if (secretsEqual(exchange.header("X-Access-Token"), envdToken(services, destination.sandboxId))) {
    return;
  }
  throw Error(Code::Unauthorized,
              "running code takes the sandbox's access token in X-Access-Token");
}

std::string expandMask(std::string mask, uint16_t port) {
  constexpr std::string_view kPlaceholder = "${PORT}";
  for (size_t at = 0; (at = mask.find(kPlaceholder, at)) != std::string::npos;) {
    mask.replace(at, kPlaceholder.size(), std::to_string(port));
  }
  return mask;
}

Refusal explain(const Destination& destination, const Error& error) {
  if (error.systemError() == ECONNREFUSED) return portNotOpen(destination);
  if (control::isNotRunning(error)) return sandboxNotFound(destination);
  return {502, fmt::format("port {} gave no usable answer: {}", destination.port, error.what())};
}

proxy::Forwarding plan(const Services& services, http::Exchange& exchange,
                       const Destination& destination, const store::Inbound& inbound) {
  const uint16_t port = destination.port;
  proxy::Forwarding forwarding = proxy::prepare(services, exchange, destination.sandboxId, port);
  if (!inbound.hostMask.empty()) proxy::maskHost(forwarding, expandMask(inbound.hostMask, port));
  forwarding.tls = std::ranges::count(inbound.httpsPorts, port) > 0;
  forwarding.onFailure = [&exchange, destination](const Error& error) {
    return failure(exchange, explain(destination, error));
  };
  return forwarding;
}

}  // namespace

Task<> proxyToPort(const Services& services, http::Exchange& exchange, Destination destination) {
  const store::Inbound inbound = inboundOf(services, destination);
  const auto visit = services.ports.beginVisit(
      destination.sandboxId, {destination.port, [&exchange] { exchange.abort(); }});
  visit->showedToken = secretsEqual(exchange.header(proxy::kTrafficTokenHeader),
                                    trafficToken(services, destination.sandboxId));
  std::optional<store::Session> session;
  if (!visit->showedToken) session = co_await sessionOf(services, exchange, destination);
  visit->showedToken |= session.has_value();
  const auto exposure = co_await services.ports.find(destination.sandboxId, destination.port);
  if (visibilityOf(destination, inbound, exposure) == Visibility::Private && !visit->showedToken) {
    throw tokenNeeded(exchange);
  }
  const bool isCell = runsCell(exchange, destination);
  if (isCell && !session) requireAccessToken(services, exchange, destination);
  const control::Use use = isCell ? control::Use::Command : control::Use::Access;
  const control::Access access = co_await reach(services, destination, use);
  std::unique_ptr<proxy::SessionHold> hold;
  if (session) hold = co_await proxy::SessionHold::take(services, exchange, *session);
  proxy::Forwarding forwarding = plan(services, exchange, destination, inbound);
  co_await proxy::forward(exchange, access.agent, std::move(forwarding));
}

}  // namespace sandlot::api::e2b
