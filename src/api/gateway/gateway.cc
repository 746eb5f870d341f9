#include "api/gateway/gateway.h"

#include <fmt/format.h>

#include "api/e2b/destination.h"
#include "api/gateway/directory.h"
#include "api/gateway/node_links.h"
#include "api/gateway/owner.h"
#include "api/gateway/repeatable.h"
#include "api/metrics/metrics.h"
#include "api/native/errors.h"
#include "api/templates/venue.h"
#include "base/crypto.h"
#include "base/text.h"

namespace sandlot::api::gateway {
namespace {

constexpr int kMaxTries = 5;

// One client's request on its way.
struct Errand {
  RepeatableExchange exchange;
  Plane plane;
  Subject subject;
  std::string sandboxId;
};

Error notServed(const Errand& errand, const Place& place, Outcome outcome) {
  if (outcome == Outcome::Bounced && !errand.sandboxId.empty()) {
    return store::movedAway(errand.sandboxId);
  }
  return Error(Code::ServiceUnavailable,
               fmt::format("the node {} cannot be reached; try again", place.nodeId))
      .with("reason", "node_unreachable");
}

Error ownerLost() {
  return Error(Code::ServiceUnavailable, "the sandbox's node is lost; try again once it is back")
      .with("reason", "node_lost");
}

Reply failureFor(Errand& errand, const Refusal& refusal) {
  http::Exchange& exchange = errand.exchange;
  allowAnyOrigin(exchange);
  // The connection is of no further use after a malformed body.
  if (refusal.status() == 400) exchange.responseHeaders().set("Connection", "close");
  const std::string requestId = requestIdOf(exchange);
  if (errand.plane == Plane::Management) exchange.responseHeaders().set("X-Request-Id", requestId);
  if (errand.subject.isE2b) return e2b::failure(exchange, refusal);
  if (errand.plane == Plane::Data) return native::dataPlaneFailure(exchange, refusal);
  return native::managementFailure(exchange, refusal, requestId);
}

class RelayingGateway final : public Gateway {
 public:
  RelayingGateway(Services services, std::string_view peerKey, Owner* local)
      : services_(std::move(services)),
        local_(local),
        ownManagement_(managementHandler(services_)),
        ownData_(dataPlaneHandler(services_)),
        directory_(services_),
        links_(*services_.fleet, peerKey) {
    spawn(links_.watch());
  }

  Task<> serve(Plane plane, http::Exchange& exchange) override {
    Errand errand{RepeatableExchange(exchange), plane,
                  subjectOf(plane, exchange.request(), exchange.target(), services_.domain)};
    // The data plane's requests reach guests, who get no header that the client did not send.
    if (plane == Plane::Management)
      errand.exchange.setHeader("X-Request-Id", requestIdOf(exchange));
    std::optional<Refusal> refusal;
    try {
      const bool answered = co_await relay(errand);
      if (answered) co_return;
    } catch (const std::exception&) {
      if (exchange.status() != 0) throw;
      refusal = Refusal::current();
    }
    if (refusal && (!errand.subject.readsRecord || !errand.exchange.rewind())) {
      co_return co_await send(exchange, failureFor(errand, *refusal));
    }
    co_await ownHandler(plane)(errand.exchange);
  }

  void cutStreams() override { links_.cutStreams(); }

 private:
  const http::Handler& ownHandler(Plane plane) {
    // Templates' records name the VMM, which a gateway knows only from its nodes.
    if (local_ == nullptr && services_.vmm != links_.vmm()) {
      services_.vmm = links_.vmm();
      ownManagement_ = managementHandler(services_);
    }
    return plane == Plane::Data ? ownData_ : ownManagement_;
  }

  // These two return false if it is for this process's own handler.
  Task<bool> relay(Errand& errand) {
    if (errand.subject.kind == Subject::Kind::Other) {
      if (errand.plane == Plane::Data) co_return false;
      co_return co_await follow(errand, std::nullopt);
    }
    errand.sandboxId = co_await directory_.sandboxOf(errand.subject, errand.exchange);
    if (errand.sandboxId.empty()) co_return false;
    std::optional<Place> hint = directory_.lastPlaceOf(errand.sandboxId);
    if (hint && (hint->isLost || links_.isLost(hint->nodeId))) hint.reset();
    co_return co_await follow(errand, hint);
  }

  // Tries one place after another, for as long as the records name a new one.
  Task<bool> follow(Errand& errand, std::optional<Place> place) {
    if (!place) place = co_await find(errand);
    for (int tries = 1; place && !place->isLost; ++tries) {
      const Outcome outcome = co_await sendTo(errand, *place);
      if (outcome == Outcome::Answered) co_return true;
      if (!errand.exchange.rewind() || tries == kMaxTries) throw notServed(errand, *place, outcome);
      // A kept connection may have died unseen, which takes no query to mend.
      if (outcome == Outcome::Unheard && tries == 1) continue;
      std::optional<Place> next = co_await find(errand);
      // A silent node may yet act, unless the sandbox has left it.
      const bool mayRunTwice = outcome == Outcome::Silent && next && !next->isLost &&
                               errand.exchange.method() != "GET" &&
                               (errand.sandboxId.empty() || next->nodeId == place->nodeId);
      if (next == place || mayRunTwice) throw notServed(errand, *place, outcome);
      place = std::move(next);
    }
    // E2B's handlers for a sandbox's own traffic would take a lost sandbox for an unknown one.
    if (place && errand.plane == Plane::Data && errand.subject.isE2b) throw ownerLost();
    co_return false;
  }

  Task<std::optional<Place>> find(Errand& errand) {
    if (!errand.sandboxId.empty()) co_return co_await directory_.locate(errand.sandboxId);
    const auto node = co_await templateNodeFor(services_, errand.exchange);
    if (!node) co_return std::nullopt;
    co_return Place{node->id, node->url};
  }

  Task<Outcome> sendTo(Errand& errand, const Place& place) {
    const Envelope envelope{.plane = errand.plane,
                            .nodeId = place.nodeId,
                            .sandboxId = errand.sandboxId,
                            .epoch = place.epoch,
                            .client = errand.exchange.peer(),
                            .secure = errand.exchange.secure(),
                            .domain = services_.domain,
                            .receipt = receipt_};
    if (local_ == nullptr || local_->nodeId() != place.nodeId) {
      co_return co_await links_.relay(errand.exchange, place.url, envelope);
    }
    const bool served = co_await local_->serveDirectly(errand.exchange, envelope);
    co_return served ? Outcome::Answered : Outcome::Bounced;
  }

  Services services_;
  Owner* local_;
  http::Handler ownManagement_;
  http::Handler ownData_;
  Directory directory_;
  NodeLinks links_;
  std::string receipt_ = toHex(randomBytes(16));
};

}  // namespace

std::unique_ptr<Gateway> Gateway::open(Services services, std::string_view peerKey, Owner* local) {
  return std::make_unique<RelayingGateway>(std::move(services), peerKey, local);
}

}  // namespace sandlot::api::gateway
