#include "egress/policy/guard.h"

#include <fmt/format.h>
#include <ifaddrs.h>

#include <algorithm>
#include <memory>

#include "base/time.h"

namespace sandlot::egress {
namespace {

struct Special {
  Special(std::string_view text, std::string_view kind) : range(*Range::parse(text)), kind(kind) {}

  Range range;
  std::string_view kind;
};

// After IANA's registries of special-purpose addresses. The first match names the refusal.
const std::vector<Special>& specialRanges() {
  static const std::vector<Special> ranges{
      {"0.0.0.0/8", "unspecified"},
      {"10.0.0.0/8", "private"},
      {"100.64.0.0/10", "shared"},
      {"127.0.0.0/8", "loopback"},
      // Azure serves each VM's configuration from this address, in the midst of public ones.
      {"168.63.129.16", "cloud platform"},
      {"169.254.0.0/16", "link-local"},
      {"172.16.0.0/12", "private"},
      {"192.0.0.0/24", "reserved"},
      {"192.0.2.0/24", "documentation"},
      {"192.88.99.0/24", "reserved"},
      {"192.168.0.0/16", "private"},
      {"198.18.0.0/15", "benchmarking"},
      {"198.51.100.0/24", "documentation"},
      {"203.0.113.0/24", "documentation"},
      {"224.0.0.0/4", "multicast"},
      {"240.0.0.0/4", "reserved"},
      {"::", "unspecified"},
      {"::1", "loopback"},
      {"2001::/23", "reserved"},  // With Teredo.
      {"2001:db8::/32", "documentation"},
      {"2002::/16", "6to4"},
      {"3fff::/20", "documentation"},
      {"fc00::/7", "private"},
      {"fe80::/10", "link-local"},
      {"ff00::/8", "multicast"},
      // All that is not global unicast, 2000::/3.
      {"::/3", "reserved"},
      {"4000::/2", "reserved"},
      {"8000::/1", "reserved"},
  };
  return ranges;
}

std::optional<std::vector<Address>> readInterfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return std::nullopt;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::vector<Address> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    if (const auto address = Address::fromSocket(*entry->ifa_addr)) addresses.push_back(*address);
  }
  return addresses;
}

}  // namespace

bool isHostAddress(const Address& address) {
  thread_local std::optional<std::vector<Address>> own;
  thread_local Deadline stale;
  if (!own || after(0s) >= stale) {
    own = readInterfaces();
    stale = after(1s);
  }
  // While the list cannot be read, any address may be on it.
  return !own || std::ranges::find(*own, address) != own->end();
}

std::optional<std::string> Guard::refusal(const Address& address) const {
  // A host without IPv4 reaches the IPv4 internet through this range.
  static const Range nat64 = *Range::parse("64:ff9b::/96");
  if (const auto inner = address.embedded()) {
    if (auto why = refusal(*inner); why || nat64.contains(address)) return why;
  }
  const auto holds = [&](const Range& range) { return range.contains(address); };
  if (std::ranges::any_of(allowPrivate_, holds)) return std::nullopt;
  for (const auto& [range, kind] : specialRanges()) {
    if (holds(range)) return fmt::format("{} range {}", kind, range.text());
  }
  if (isOwn_(address)) return "the host's own address";
  return std::nullopt;
}

}  // namespace sandlot::egress
