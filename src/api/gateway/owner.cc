#include "api/gateway/owner.h"

#include "api/gateway/bounce.h"
#include "api/gateway/wrapped_exchange.h"
#include "api/metrics/metrics.h"
#include "base/log.h"
#include "control/fleet/member.h"

namespace sandlot::api::gateway {
namespace {

// Gateways differ in their domains only where each has a port of its own.
constexpr size_t kMaxDomains = 64;
constexpr int kBounceStatus = 421;

class OwnersExchange final : public WrappedExchange {
 public:
  OwnersExchange(http::Exchange& inner, const http::RequestHead& request, const Envelope& envelope)
      : WrappedExchange(inner), request_(request), envelope_(envelope) {}

  const http::RequestHead& request() const override { return request_; }
  const http::Endpoint& peer() const override { return envelope_.client; }
  bool secure() const override { return envelope_.secure; }

  Task<> respond(int status, std::string_view contentType, std::string_view body) override {
    bounced_ = hasMoved_;
    if (!bounced_) co_await WrappedExchange::respond(status, contentType, body);
  }
  int status() const override { return bounced_ ? kBounceStatus : WrappedExchange::status(); }

  void noteMove() { hasMoved_ = status() == 0; }
  bool bounced() const { return bounced_; }

 private:
  const http::RequestHead& request_;
  const Envelope& envelope_;
  bool hasMoved_ = false;
  bool bounced_ = false;
};

}  // namespace

void bounceIfMoved(http::Exchange& exchange, const Error& failure) {
  if (!store::isMovedAway(failure)) return;
  if (auto* relayed = dynamic_cast<OwnersExchange*>(&exchange)) relayed->noteMove();
}

Owner::Owner(Services services, control::Member& member)
    : services_(std::move(services)),
      member_(member),
      direct_{managementHandler(services_), dataPlaneHandler(services_)},
      handlersByDomain_(kMaxDomains) {}

const std::string& Owner::nodeId() const { return member_.id(); }

Task<> Owner::serveRelayed(http::Exchange& exchange) {
  http::RequestHead request = exchange.request();
  const Envelope envelope = Envelope::takeFrom(request.headers);
  if (request.headers.get("Host").empty()) request.headers.remove("Host");
  const auto handlers = handlersFor(envelope.domain);
  const bool served = co_await serve(exchange, request, envelope, *handlers);
  if (served) co_return;
  exchange.responseHeaders() = http::Headers();
  exchange.responseHeaders().set(kBounceHeader, envelope.receipt);
  co_await exchange.respond(kBounceStatus, "", "");
}

Task<bool> Owner::serveDirectly(http::Exchange& exchange, Envelope envelope) {
  co_return co_await serve(exchange, exchange.request(), envelope, direct_);
}

Task<bool> Owner::serve(http::Exchange& exchange, const http::RequestHead& request,
                        const Envelope& envelope, const Handlers& handlers) {
  const bool isOwn = co_await isAddressee(envelope);
  if (!isOwn) co_return false;
  OwnersExchange relayed(exchange, request, envelope);
  co_await handlers.of(envelope.plane)(relayed);
  co_return !relayed.bounced();
}

Task<bool> Owner::isAddressee(const Envelope& envelope) {
  if (envelope.nodeId != nodeId()) co_return false;
  if (envelope.sandboxId.empty()) co_return true;
  try {
    co_return co_await member_.holds(envelope.sandboxId, envelope.epoch);
  } catch (const Error& error) {
    log::debug("cannot tell whether {} is this node's: {}", envelope.sandboxId, error.what());
    co_return false;
  }
}

std::shared_ptr<const Owner::Handlers> Owner::handlersFor(const std::string& domain) {
  if (const auto known = handlersByDomain_.find(domain)) return *known;
  Services services = services_;
  services.domain = domain;
  auto handlers = std::make_shared<const Handlers>(
      Handlers{observed(Listener::Management, services, managementHandler(services)),
               observed(Listener::Data, services, dataPlaneHandler(services))});
  handlersByDomain_.put(domain, handlers);
  return handlers;
}

}  // namespace sandlot::api::gateway
