#include "egress/resolvers.h"

#include <netdb.h>

#include "base/crypto.h"
#include "base/files.h"
#include "base/text.h"
#include "base/watchdog.h"
#include "egress/wire_reader.h"
#include "link/net_protocol.h"

namespace sandlot::egress {
namespace {

constexpr Duration kAnswerPatience = 2s;
constexpr Duration kFreshFor = 5s;
constexpr size_t kMaxTries = 4;
// Larger answers would be fragmented on many paths.
constexpr uint16_t kLargestUdpSize = 1232;

bool hasPassed(Deadline deadline) { return std::chrono::steady_clock::now() >= deadline; }

Task<Resolution> askOverUdp(Peer server, const dns::Query& query) {
  DatagramSocket socket(server);
  const Watchdog patience(after(kAnswerPatience), [&] { socket.close(); });
  socket.send(dns::encodeQuery(query));
  while (true) {
    std::string bytes = co_await socket.receive();
    if (auto answer = dns::parseAnswer(bytes, query)) {
      co_return Resolution{std::move(*answer), std::move(bytes)};
    }
  }
}

Task<Resolution> askOverTcp(Peer server, const dns::Query& query) {
  Dialer dialer;
  const Watchdog patience(after(2 * kAnswerPatience), [&] { dialer.reset(); });
  const auto stream = co_await dialer.dial(server, kNever);
  const std::string question = dns::encodeQuery(query);
  const std::string framed = twoBytes(question.size()) + question;
  co_await stream->write(framed);
  const std::string length = co_await readExactly(*stream, 2);
  std::string bytes = co_await readExactly(*stream, WireReader(length).number(2));
  auto answer = dns::parseAnswer(bytes, query);
  if (!answer) throw Error(Code::ServiceUnavailable, "the resolver's answer is malformed");
  co_return Resolution{std::move(*answer), std::move(bytes)};
}

std::vector<Address> findAddresses(const std::string& name) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, &hints, &found) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  std::vector<Address> addresses;
  for (; found != nullptr; found = found->ai_next) {
    if (const auto address = Address::fromSocket(*found->ai_addr)) addresses.push_back(*address);
  }
  return addresses;
}

}  // namespace

Task<Resolution> askResolvers(std::vector<Peer> servers, dns::Query query, Protocol protocol) {
  dns::Query own = query;
  own.name = lowerCase(query.name);
  own.udpSize = std::min(query.udpSize, kLargestUdpSize);
  const auto ask = protocol == Protocol::Udp ? askOverUdp : askOverTcp;
  for (size_t tries = 0; tries < std::min(2 * servers.size(), kMaxTries); ++tries) {
    own.id = WireReader(randomBytes(2)).number(2);
    try {
      Resolution found = co_await ask(servers[tries % servers.size()], own);
      const dns::Status status = found.answer.status;
      const bool unhelpful = status == dns::Status::Failure || status == dns::Status::Refused;
      if (unhelpful && tries + 1 < servers.size()) continue;
      found.bytes = dns::readdress(std::move(found.bytes), query);
      co_return found;
    } catch (const Error&) {
      continue;
    }
  }
  throw Error(Code::ServiceUnavailable, "no resolver answered");
}

std::vector<Peer> parseResolvConf(std::string_view text) {
  constexpr std::string_view kKeyword = "nameserver";
  std::vector<Peer> servers;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with(kKeyword)) continue;
    const std::string_view rest = trim(line.substr(kKeyword.size()));
    if (const auto address = Address::parse(rest.substr(0, rest.find_first_of(" \t#;")))) {
      servers.push_back({*address, link::kDnsPort});
    }
  }
  return servers;
}

HostResolvers::HostResolvers(const std::vector<HostAndPort>& configured) {
  for (const HostAndPort& server : configured) {
    const auto address = Address::parse(server.host);
    if (!address) {
      throw Error(Code::InvalidRequest, "the resolver " + quote(server.host) + " is no address");
    }
    servers_.push_back({*address, server.port});
    staleAt_ = kNever;
  }
}

Task<std::vector<Peer>> HostResolvers::servers() {
  if (!hasPassed(staleAt_)) co_return servers_;
  const auto lock = co_await reading_.lock();
  if (hasPassed(staleAt_)) {
    const auto text = co_await offload([] { return readFileIfPresent("/etc/resolv.conf"); });
    servers_ = parseResolvConf(text.value_or(""));
    // What the C library falls back on.
    if (servers_.empty()) servers_ = parseResolvConf("nameserver 127.0.0.1");
    staleAt_ = after(kFreshFor);
  }
  co_return servers_;
}

Task<std::vector<Address>> HostResolvers::addressesOf(std::string name) {
  if (const auto address = Address::parse(name)) co_return std::vector{*address};
  // One at a time, or a guest's many connections could take every worker thread.
  const auto lock = co_await finding_.lock();
  Found& found = found_[name];
  if (hasPassed(found.staleAt)) {
    found.addresses = co_await offload([&] { return findAddresses(name); });
    found.staleAt = after(kFreshFor);
  }
  co_return found.addresses;
}

}  // namespace sandlot::egress
