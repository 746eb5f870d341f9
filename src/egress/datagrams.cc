#include "egress/datagrams.h"

#include "base/defer.h"
#include "base/watchdog.h"
#include "egress/flow.h"
#include "egress/name_service.h"

namespace sandlot::egress {
namespace {

constexpr size_t kMaxLookups = 256;
constexpr size_t kMaxQuerySize = 4096;
constexpr Duration kIdlePatience = 60s;
// Clients of a name server take a new port for each question.
constexpr Duration kDnsIdlePatience = 10s;

Deadline present() { return std::chrono::steady_clock::now(); }

}  // namespace

class Datagrams::UdpFlow final : public Flow {
 public:
  UdpFlow(std::shared_ptr<Datagrams> owner, const Ends& ends, Destination destination,
          std::shared_ptr<LogEntry> entry)
      : Flow(owner->gateway_, Protocol::Udp),
        owner_(std::move(owner)),
        ends_(ends),
        destination_(std::move(destination)),
        entry_(std::move(entry)),
        socket_(ends.second) {
    owner_->flows_[ends_] = this;
    expireWhenIdle();
  }

  static Task<> serve(std::unique_ptr<UdpFlow> self) {
    const auto failure = co_await attempt(self->receiveAll());
    if (failure && !self->ended_) self->entry_->error = failure->what();
    self->end();
  }

  void send(std::string_view payload) {
    lastUsed_ = present();
    if (!gateway().sending().admits(payload.size(), lastUsed_)) return;
    socket_.send(payload);
    gateway().journal().countSent(*entry_, payload.size());
  }

  void end() override {
    if (std::exchange(ended_, true)) return;
    owner_->flows_.erase(ends_);
    socket_.close();
  }

  void onNewPolicy() override {
    const Decision decision = gateway().decide(destination_);
    if (decision.allowed || ended_) return;
    gateway().journal().add(describe(destination_, decision));
    end();
  }

 private:
  void expireWhenIdle() {
    const bool asksNames = destination_.port == link::kDnsPort;
    const Deadline due = lastUsed_ + (asksNames ? kDnsIdlePatience : kIdlePatience);
    if (due <= present()) return end();
    expiry_.emplace(due, [this] { expireWhenIdle(); });
  }

  Task<> receiveAll() {
    const auto& [guest, remote] = ends_;
    while (true) {
      link::Datagram datagram{std::string(guest.address.bytes()), guest.port,
                              std::string(remote.address.bytes()), remote.port};
      datagram.payload = co_await socket_.receive();
      lastUsed_ = present();
      if (!gateway().receiving().admits(datagram.payload.size(), lastUsed_)) continue;
      gateway().journal().countReceived(*entry_, datagram.payload.size());
      co_await owner_->traffic_->send(std::move(datagram));
    }
  }

  std::shared_ptr<Datagrams> owner_;
  Ends ends_;
  Destination destination_;
  std::shared_ptr<LogEntry> entry_;
  DatagramSocket socket_;
  Deadline lastUsed_ = present();
  std::optional<Watchdog> expiry_;
  bool ended_ = false;
};

void Datagrams::take(link::Datagram datagram) {
  const Ends ends{peerOf(datagram.guestAddress, datagram.guestPort),
                  peerOf(datagram.remoteAddress, datagram.remotePort)};
  if (isNameServer(ends.second)) {
    if (lookups_ == kMaxLookups || datagram.payload.size() > kMaxQuerySize) return;
    ++lookups_;
    return spawn(answer(shared_from_this(), std::move(datagram)));
  }
  const auto known = flows_.find(ends);
  UdpFlow* flow = known == flows_.end() ? begin(ends) : known->second;
  if (flow != nullptr) flow->send(datagram.payload);
}

Datagrams::UdpFlow* Datagrams::begin(const Ends& ends) {
  const Peer& remote = ends.second;
  Destination destination{Protocol::Udp, remote.address, remote.port,
                          gateway_->namesOf(remote.address), std::string()};
  const auto full = gateway_->whyFull();
  const Decision decision = full ? *full : gateway_->decide(destination);
  const auto entry = describe(destination, decision);
  std::unique_ptr<UdpFlow> flow;
  try {
    if (decision.allowed) {
      flow = std::make_unique<UdpFlow>(shared_from_this(), ends, std::move(destination), entry);
    }
  } catch (const Error& error) {
    entry->error = error.what();
  }
  if (flow || std::exchange(lastRefused_, ends) != ends) gateway_->journal().add(entry);
  UdpFlow* const begun = flow.get();
  if (flow) spawn(UdpFlow::serve(std::move(flow)));
  return begun;
}

Task<> Datagrams::answer(std::shared_ptr<Datagrams> self, link::Datagram query) {
  const Defer done([&] { --self->lookups_; });
  const auto answer = co_await answerQuery(*self->gateway_, query.payload, Protocol::Udp);
  query.payload = answer ? *answer : dns::complaintAbout(query.payload);
  if (!query.payload.empty()) co_await self->traffic_->send(std::move(query));
}

Peer peerOf(std::string_view address, uint16_t port) {
  const auto parsed = Address::fromBytes(address);
  if (!parsed) link::throwMalformed();
  return {*parsed, port};
}

bool isNameServer(const Peer& peer) {
  return peer.address.bytes() == link::kResolverAddress && peer.port == link::kDnsPort;
}

}  // namespace sandlot::egress
