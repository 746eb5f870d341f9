#include "egress/network.h"

#include <unordered_map>

#include "base/log.h"
#include "egress/datagrams.h"
#include "egress/flow.h"
#include "egress/inject/interceptor.h"
#include "egress/name_service.h"
#include "egress/tcp_flow.h"
#include "egress/turns.h"

namespace sandlot::egress {
namespace {

constexpr Duration kFirstRetry = 100ms;
constexpr Duration kSlowestRetry = 30s;

// Brings one VM's traffic to its sandbox's gateway.
class Uplink {
 public:
  Uplink(std::shared_ptr<Gateway> gateway, std::shared_ptr<link::Endpoint> guest)
      : gateway_(std::move(gateway)), agent_(std::move(guest)) {}

  static Task<> run(std::shared_ptr<Uplink> self, std::string id) {
    for (Duration retry = kFirstRetry; !self->stopped_;
         retry = std::min(2 * retry, kSlowestRetry)) {
      const auto failure = co_await attempt(self->serve());
      if (self->stopped_ || !failure) break;
      log::debug("the network of {} is down: {}", id, failure->what());
      if (failure->systemError() == ENOTSUP) break;
      co_await self->stopping_.wait(after(retry));
    }
  }

  void stop() {
    cancel();
    stopped_ = true;
    stopping_.notify();
  }

 private:
  // Once stopped, the gateway's flows may be those of the sandbox's next VM.
  void endFlows() {
    if (!stopped_) gateway_->endFlows();
  }

  void cancel() {
    if (traffic_) traffic_->cancel();
    endFlows();
  }

  Task<> serve() {
    traffic_ = std::make_shared<link::OutgoingTraffic>(agent_, [this] { endFlows(); });
    std::vector<Task<>> halves;
    halves.push_back(thenCancel(takeAttempts()));
    halves.push_back(thenCancel(takeDatagrams()));
    co_await allOf(std::move(halves));
  }

  Task<> thenCancel(Task<> half) {
    const auto failure = co_await attempt(std::move(half));
    cancel();
    if (failure) throw Error(*failure);
  }

  Task<> takeAttempts() {
    for (Turns turns;;) {
      co_await turns.take();
      const link::ConnectionAttempt attempt = co_await traffic_->nextAttempt();
      const Peer peer = peerOf(attempt.address, attempt.port);
      Destination destination{Protocol::Tcp, peer.address, peer.port,
                              gateway_->namesOf(peer.address)};
      if (const auto refusal = whyNot(peer, destination)) {
        gateway_->journal().add(describe(destination, *refusal));
        co_await traffic_->refuse(attempt.id);
      } else if (isNameServer(peer)) {
        spawn(serveNamesOverTcp(gateway_, agent_, attempt.id));
      } else {
        spawn(serveConnection(gateway_, traffic_, attempt.id, std::move(destination)));
      }
    }
  }

  std::optional<Decision> whyNot(const Peer& peer, const Destination& destination) const {
    Decision decision = gateway_->decide(destination);
    if (!decision.allowed && !decision.needsName && !isNameServer(peer)) return decision;
    return gateway_->whyFull();
  }

  Task<> takeDatagrams() {
    const auto datagrams = std::make_shared<Datagrams>(gateway_, traffic_);
    for (Turns turns;;) {
      co_await turns.take();
      link::Datagram datagram = co_await traffic_->nextDatagram();
      datagrams->take(std::move(datagram));
    }
  }

  std::shared_ptr<Gateway> gateway_;
  link::Agent agent_;
  std::shared_ptr<link::OutgoingTraffic> traffic_;
  Signal stopping_;
  bool stopped_ = false;
};

}  // namespace

struct Network::State {
  std::shared_ptr<Outside> outside;
  std::unordered_map<std::string, std::shared_ptr<Gateway>> gateways;
  std::unordered_map<std::string, std::shared_ptr<Uplink>> uplinks;

  const std::shared_ptr<Gateway>& obtain(const std::string& id) {
    auto& gateway = gateways[id];
    if (!gateway) gateway = std::make_shared<Gateway>(outside);
    return gateway;
  }

  Gateway* find(const std::string& id) const {
    const auto found = gateways.find(id);
    return found == gateways.end() ? nullptr : found->second.get();
  }
};

Network::Network(const Options& options, std::shared_ptr<const Guard> guard,
                 std::shared_ptr<Interceptor> interceptor)
    : state_(std::make_unique<State>()) {
  state_->outside = std::make_shared<Outside>(options, std::move(guard), std::move(interceptor));
}

Network::~Network() {
  for (const auto& [id, uplink] : state_->uplinks) uplink->stop();
}

void Network::connect(std::string id, std::shared_ptr<link::Endpoint> guest) {
  disconnect(id);
  const auto uplink = std::make_shared<Uplink>(state_->obtain(id), std::move(guest));
  state_->uplinks[id] = uplink;
  spawn(Uplink::run(uplink, std::move(id)));
}

void Network::disconnect(const std::string& id) {
  if (const auto entry = state_->uplinks.extract(id)) entry.mapped()->stop();
}

void Network::setPolicy(const std::string& id, std::shared_ptr<const Policy> policy) {
  state_->obtain(id)->setPolicy(std::move(policy));
}

Task<> Network::prepareGuest(std::string id, link::Agent agent) {
  const Gateway* gateway = state_->find(id);
  const auto interceptor = state_->outside->interceptor;
  if (gateway == nullptr || !interceptor || !interceptsAny(*gateway->policy())) co_return;
  co_await interceptor->installTrust(agent);
}

void Network::forget(const std::string& id) {
  disconnect(id);
  state_->gateways.erase(id);
}

std::vector<LogEntry> Network::log(const std::string& id, uint64_t afterSequence,
                                   size_t limit) const {
  Gateway* gateway = state_->find(id);
  if (gateway == nullptr) return {};
  return gateway->journal().entries(afterSequence, limit);
}

Counters Network::counters(const std::string& id) const {
  Gateway* gateway = state_->find(id);
  if (gateway == nullptr) return {};
  return gateway->journal().counters();
}

}  // namespace sandlot::egress
