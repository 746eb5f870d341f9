#include "egress/tcp_flow.h"

#include <algorithm>

#include "egress/flow.h"
#include "egress/inject/interceptor.h"
#include "egress/metered_stream.h"
#include "egress/opening.h"

namespace sandlot::egress {
namespace {

// For a client that must name its server before that is heard.
constexpr Duration kOpeningPatience = 30s;
// The opening is parsed anew after each read.
constexpr int kMaxOpeningReads = 512;
constexpr size_t kSmallestBuffer = 4 << 10;
constexpr size_t kLargestBuffer = 64 << 10;

Task<> copyAll(Stream& from, Stream& to) {
  // It grows with the traffic, since most connections are idle.
  std::vector<char> buffer(kSmallestBuffer);
  while (true) {
    const size_t count = co_await from.read(buffer);
    if (count == 0) co_return;
    co_await to.write(std::string_view(buffer.data(), count));
    if (count == buffer.size() && count < kLargestBuffer) buffer.resize(2 * count);
  }
}

class TcpFlow final : public Flow {
 public:
  TcpFlow(std::shared_ptr<Gateway> gateway, std::shared_ptr<link::OutgoingTraffic> traffic,
          uint64_t attempt, Destination destination)
      : Flow(std::move(gateway), Protocol::Tcp),
        traffic_(std::move(traffic)),
        attempt_(attempt),
        destination_(std::move(destination)),
        decision_(this->gateway().decide(destination_)) {}

  static Task<> serve(std::unique_ptr<TcpFlow> self) {
    const auto failure = co_await attempt(self->run());
    if (!self->logged()) {
      if (failure && self->decision_.allowed) self->entry_->error = failure->what();
      self->record();
    }
    if (failure) self->end();
    if (!self->guest_) co_return co_await self->traffic_->refuse(self->attempt_);
    self->guest_->close();
    co_await self->guest_->released();
  }

  void end() override {
    ended_ = true;
    if (guest_) guest_->abort();
    resetUpstream();
  }

  void onNewPolicy() override {
    if (ended_) return;
    decision_ = gateway().decide(destination_);
    // A connection that was passed through cannot be given headers from now on.
    const bool outdated = settled_ && !entry_->intercepted && wantsInterception();
    if (isViable() && !outdated) return;
    if (logged() && !isViable()) gateway().journal().add(describe(destination_, decision_));
    end();
  }

 private:
  bool logged() const { return entry_->sequence != 0; }
  bool isViable() const { return decision_.allowed || (decision_.needsName && !upstream_); }

  bool mayIntercept() const {
    return std::ranges::any_of(gateway().policy()->headerRules, [&](const HeaderRule& rule) {
      return rule.port == destination_.port;
    });
  }

  bool wantsInterception() const {
    return opening_.kind == Opening::Kind::Tls &&
           intercepts(*gateway().policy(), opening_.name, destination_.port);
  }

  // Whether the guest's bytes stay here until they have named the server.
  bool holdsBack() const { return decision_.needsName || mayIntercept(); }

  void record() {
    const auto facts = describe(destination_, decision_);
    entry_->name = facts->name;
    if (logged() && decision_.allowed) return;
    if (logged()) return gateway().journal().add(facts);
    entry_->address = facts->address;
    entry_->port = facts->port;
    entry_->allowed = facts->allowed;
    entry_->rule = facts->rule;
    gateway().journal().add(entry_);
  }

  void throwIfEnded() const {
    if (ended_) throwSystemError("connect", ECANCELED);
  }

  void resetUpstream() {
    dialer_.reset();
    if (upstream_) upstream_->close();
  }

  Task<> run() {
    if (!isViable()) co_return;
    if (decision_.allowed) co_await dial();
    guest_ = co_await link::GuestSocket::accept(traffic_->agent(), attempt_);
    throwIfEnded();
    if (!holdsBack()) record();
    // The server may speak first, unless the interceptor could still need to hear it.
    const bool serverIsHeard = upstream_ && decision_.allowed && !mayIntercept();
    if (!serverIsHeard) {
      co_await settle(after(kOpeningPatience));
      if (!upstream_) co_await dial();
      if (wantsInterception()) co_return co_await intercept();
    }
    std::vector<Task<>> directions;
    directions.push_back(upload());
    directions.push_back(download());
    co_await allOf(std::move(directions));
  }

  Task<> dial() {
    const Peer target{destination_.address, destination_.port};
    try {
      auto stream = co_await gateway().dial(dialer_, target);
      upstream_ = std::make_shared<MeteredStream>(std::move(stream), gateway(), entry_);
    } catch (const Error& error) {
      if (decision_.allowed) entry_->error = error.what();
      throw;
    }
  }

  // Reads the guest's first bytes and makes the final decision. Throws if that is a denial.
  Task<> settle(Deadline deadline) {
    const bool inTime = co_await readOpening(deadline);
    const bool unreadable = opening_.kind == Opening::Kind::Malformed ||
                            (opening_.kind == Opening::Kind::Incomplete && !first_.empty());
    const bool mattered = holdsBack();
    destination_.claimedName = opening_.name;
    if (!gateway().decide(destination_).allowed) co_await confirmName();
    throwIfEnded();
    decision_ = gateway().decide(destination_);
    if (unreadable && mattered) decision_ = {.rule = "malformed ClientHello or HTTP request"};
    if (!inTime && mattered && isWebPort(destination_.port)) {
      decision_ = {.rule = "no ClientHello or HTTP request in time"};
    }
    settled_ = true;
    record();
    if (!decision_.allowed) throw Error(Code::Forbidden, decision_.rule);
  }

  // False if the deadline came first.
  Task<bool> readOpening(Deadline deadline) {
    for (int reads = 0; opening_.kind == Opening::Kind::Incomplete && reads < kMaxOpeningReads;
         ++reads) {
      const bool inTime = co_await guest_->readable(deadline);
      if (!inTime) co_return false;
      std::string part(kSmallestBuffer, '\0');
      const size_t count = co_await guest_->read(part);
      if (count == 0) break;
      opening_ = parseOpening(first_.append(part, 0, count), isWebPort(destination_.port));
      if (opening_.kind == Opening::Kind::Incomplete && upstream_ && !holdsBack()) {
        co_await passFirstBytes();
      }
    }
    co_return true;
  }

  // The guest may know the address from before a restart of the server, or from its parent.
  Task<> confirmName() {
    const auto name = canonicalName(opening_.name);
    if (!name || std::ranges::count(destination_.resolvedNames, *name) > 0 ||
        !gateway().decideLookup(*name).allowed) {
      co_return;
    }
    const dns::Query query{.name = *name,
                           .type = destination_.address.isV4() ? dns::kTypeA : dns::kTypeAaaa,
                           .udpSize = std::numeric_limits<uint16_t>::max()};
    LogEntry unlisted;
    try {
      co_await gateway().lookUp(query, Protocol::Udp, unlisted);
    } catch (const Error&) {
      co_return;
    }
    destination_.resolvedNames = gateway().namesOf(destination_.address);
  }

  Task<> passFirstBytes() {
    const size_t start = std::exchange(passed_, first_.size());
    co_await upstream_->write(std::string_view(first_).substr(start));
  }

  Task<> intercept() {
    if (gateway().interceptor() == nullptr) {
      entry_->error = "this server cannot intercept";
      co_return;
    }
    entry_->intercepted = true;
    guest_->putBack(std::exchange(first_, {}));
    Interception interception{
        .guest = guest_,
        .upstream = upstream_,
        .host = canonicalName(opening_.name).value_or(""),
        .port = destination_.port,
        .policy = [this] { return gateway().policy(); },
        .refused = [entry = entry_](const std::string& reason) { entry->error = reason; }};
    std::vector<Task<>> tasks;
    tasks.push_back(gateway().interceptor()->serve(std::move(interception)));
    tasks.push_back(hangUpAfterGuest());
    co_await allOf(std::move(tasks));
  }

  Task<> hangUpAfterGuest() {
    co_await guest_->released();
    upstream_->close();
  }

  Task<> sendAll() {
    co_await passFirstBytes();
    first_ = std::string();
    co_await copyAll(*guest_, *upstream_);
    upstream_->finish();
  }

  Task<> upload() {
    std::optional<Error> failure;
    const bool mustSpeak = isWebPort(destination_.port) && holdsBack();
    const Deadline deadline = mustSpeak ? after(kOpeningPatience) : kNever;
    if (!settled_) failure = co_await attempt(settle(deadline));
    if (failure || wantsInterception()) {
      resetUpstream();
      co_return guest_->close();
    }
    failure = co_await attempt(sendAll());
    if (failure && guest_->wasReset()) co_return resetUpstream();
    // A server that has reset may have answered before that, so the download goes on.
    serverReset_ = failure.has_value();
    uploaded_ = true;
    if (downloaded_) guest_->close();
    co_await hangUpAfterGuest();
  }

  Task<> download() {
    const auto failure = co_await attempt(copyAll(*upstream_, *guest_));
    if (!failure && !serverReset_) guest_->finish();
    downloaded_ = true;
    if (uploaded_ || failure) guest_->close();
  }

  std::shared_ptr<link::OutgoingTraffic> traffic_;
  uint64_t attempt_;
  Destination destination_;
  Decision decision_;
  std::shared_ptr<LogEntry> entry_ = std::make_shared<LogEntry>();
  Dialer dialer_;
  std::shared_ptr<Stream> upstream_;
  std::shared_ptr<link::GuestSocket> guest_;
  Opening opening_;
  std::string first_;  // What the opening was read from.
  size_t passed_ = 0;  // Of those.
  bool settled_ = false;
  bool uploaded_ = false;
  bool downloaded_ = false;
  bool serverReset_ = false;
  bool ended_ = false;
};

}  // namespace

Task<> serveConnection(std::shared_ptr<Gateway> gateway,
                       std::shared_ptr<link::OutgoingTraffic> traffic, uint64_t attempt,
                       Destination destination) {
  return TcpFlow::serve(std::make_unique<TcpFlow>(std::move(gateway), std::move(traffic), attempt,
                                                  std::move(destination)));
}

}  // namespace sandlot::egress
