#include "egress/gateway.h"

#include <fmt/format.h>

#include <tuple>

#include "base/text.h"
#include "base/watchdog.h"
#include "egress/flow.h"
#include "egress/tunnel.h"
#include "link/net_protocol.h"

namespace sandlot::egress {
namespace {

constexpr Duration kDialPatience = 30s;
constexpr Duration kProxyPatience = 10s;
constexpr uint64_t kBytesPerMegabit = 125'000;

bool sameProxy(const std::optional<UpstreamProxy>& one, const std::optional<UpstreamProxy>& other) {
  if (!one || !other) return !one && !other;
  const auto facts = [](const UpstreamProxy& proxy) {
    const UpstreamProxy::Tls tls = proxy.tls.value_or(UpstreamProxy::Tls());
    return std::tuple(proxy.kind, proxy.address, proxy.username, proxy.password,
                      proxy.tls.has_value(), tls.serverName, tls.caCertificate);
  };
  return facts(*one) == facts(*other);
}

// Lookups are delayed and not dropped, or busy connections would starve them.
Task<> pay(Throttle& throttle, size_t bytes) {
  const Deadline now = std::chrono::steady_clock::now();
  const Deadline due = throttle.book(bytes, now);
  Signal never;
  if (due > now) co_await never.wait(due);
}

}  // namespace

Gateway::Gateway(std::shared_ptr<Outside> outside)
    : outside_(std::move(outside)),
      policy_(std::make_shared<Policy>()),
      sending_(outside_->options.maxMegabitsPerSecond * kBytesPerMegabit),
      receiving_(sending_) {}

void Gateway::setPolicy(std::shared_ptr<const Policy> policy) {
  const auto earlier = policy_;
  policy_ = policy ? std::move(policy) : std::make_shared<Policy>();
  for (Flow* flow : flows_) flow->onNewPolicy();
  if (!sameProxy(earlier->proxy, policy_->proxy)) endFlows();
}

Decision Gateway::decide(const Destination& destination) const {
  Decision decision = egress::decide(*policy_, *outside_->guard, destination);
  const bool proxied = policy_->proxy || outside_->options.proxy;
  if (decision.allowed && proxied && destination.protocol == Protocol::Udp) {
    return {.rule = "the upstream proxy carries no UDP"};
  }
  return decision;
}

Task<Resolution> Gateway::lookUp(dns::Query query, Protocol protocol, LogEntry& entry) {
  std::vector<Peer> servers;
  if (const auto& chosen = policy_->resolvers) {
    // The policy may be older than the proxy.
    if (outside_->options.proxy) {
      throw Error(Code::Forbidden, "its own DNS servers would bypass the operator's proxy");
    }
    for (const Address& address : *chosen) {
      if (!outside_->guard->refusal(address)) servers.push_back({address, link::kDnsPort});
    }
    if (servers.empty()) throw Error(Code::Forbidden, "none of its resolvers is public");
  } else {
    servers = co_await outside_->resolvers.servers();
  }
  const size_t querySize = dns::encodeQuery(query).size();
  co_await pay(sending_, querySize);
  journal_.countSent(entry, querySize);
  Resolution found = co_await askResolvers(std::move(servers), query, protocol);
  journal_.countReceived(entry, found.bytes.size());
  co_await pay(receiving_, found.bytes.size());
  const std::string name = lowerCase(query.name);
  for (const Address& address : found.answer.addresses) names_.add(address, name);
  co_return found;
}

Task<std::shared_ptr<Stream>> Gateway::dial(Dialer& dialer, Peer target) {
  const Watchdog patience(after(kDialPatience), [&] { dialer.reset(); });
  const auto policy = policy_;
  try {
    if (!policy->proxy) co_return co_await reach(dialer, target);
    const Peer proxy = co_await findTenantsProxy(policy->proxy->address);
    auto stream = co_await reach(dialer, proxy);
    if (policy->proxy->tls) stream = co_await secure(std::move(stream), policy);
    co_await openTunnel(*stream, *policy->proxy, target);
    co_return stream;
  } catch (const Error&) {
    if (patience.fired()) throwSystemError("connect", ETIMEDOUT);
    throw;
  }
}

Task<Peer> Gateway::findTenantsProxy(HostAndPort proxy) {
  auto address = Address::parse(proxy.host);
  for (const uint16_t type : {dns::kTypeA, dns::kTypeAaaa}) {
    if (address) break;
    const dns::Query query{.name = proxy.host, .type = type};
    auto servers = co_await outside_->resolvers.servers();
    const Resolution found = co_await askResolvers(std::move(servers), query, Protocol::Udp);
    if (!found.answer.addresses.empty()) address = found.answer.addresses.front();
  }
  if (!address) throw Error(Code::ServiceUnavailable, "cannot find the proxy " + proxy.host);
  if (const auto refusal = outside_->guard->refusal(*address)) {
    throw Error(Code::Forbidden, "the proxy's address is denied: " + *refusal);
  }
  co_return Peer{*address, proxy.port};
}

Task<std::shared_ptr<Stream>> Gateway::reach(Dialer& dialer, Peer peer) {
  const auto& proxy = outside_->options.proxy;
  if (!proxy) co_return co_await dialer.dial(peer, kNever);
  const auto addresses = co_await outside_->resolvers.addressesOf(proxy->address.host);
  std::shared_ptr<Stream> stream;
  std::string failure = "its name was not found";
  for (size_t index = 0; !stream && index < addresses.size(); ++index) {
    const Peer candidate{addresses[index], proxy->address.port};
    try {
      stream = co_await dialer.dial(candidate, after(kProxyPatience));
    } catch (const Error& error) {
      failure = error.what();
    }
  }
  if (!stream) throw Error(Code::ServiceUnavailable, "the operator's proxy is away: " + failure);
  co_await openTunnel(*stream, *proxy, peer);
  co_return stream;
}

Task<std::shared_ptr<Stream>> Gateway::secure(std::shared_ptr<Stream> stream,
                                              std::shared_ptr<const Policy> policy) {
  const UpstreamProxy& proxy = policy->proxy.value();
  const UpstreamProxy::Tls& tls = proxy.tls.value();
  auto lock = co_await loadingTrust_.lock();
  if (proxyTrust_.first != policy) {
    auto trust = co_await offload([&] {
      if (tls.caCertificate.empty()) return http::clientContext("");
      return http::clientContextTrusting(tls.caCertificate);
    });
    proxyTrust_ = {policy, std::move(trust)};
  }
  lock.reset();
  const std::string name = tls.serverName.empty() ? proxy.address.host : tls.serverName;
  co_return co_await http::connectTls(std::move(stream), proxyTrust_.second, name);
}

std::optional<Decision> Gateway::whyFull() const {
  const uint32_t limit = outside_->options.maxConnections;
  if (flows_.size() < limit) return std::nullopt;
  return Decision{.rule = fmt::format("limit of {} connections", limit)};
}

void Gateway::endFlows() {
  for (Flow* flow : flows_) flow->end();
}

}  // namespace sandlot::egress
