#include "egress/policy/address.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace sandlot::egress {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kMappedPrefix = "\0\0\0\0\0\0\0\0\0\0\xff\xff"sv;
constexpr std::string_view kNat64Prefix = "\0\x64\xff\x9b\0\0\0\0\0\0\0\0"sv;
constexpr std::string_view kSixToFourPrefix = "\x20\x02"sv;

Address masked(const Address& address, unsigned prefix) {
  std::string bytes(address.bytes());
  for (char& byte : bytes) {
    const unsigned kept = std::min(prefix, 8U);
    byte = static_cast<char>(byte & (0xff00 >> kept));
    prefix -= kept;
  }
  return *Address::fromBytes(bytes);
}

bool isLabel(std::string_view label) {
  return !label.empty() && label.size() <= 63 &&
         label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == label.npos;
}

// inet_aton() takes "127.1", "0x7f000001" and "017700000001" for addresses.
bool isNumber(std::string_view label) {
  return label.starts_with("0x") ? label.find_first_not_of("0123456789abcdef", 2) == label.npos
                                 : label.find_first_not_of("0123456789") == label.npos;
}

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
  if (text.find('\0') != text.npos) return std::nullopt;
  const bool isV6 = text.find(':') != text.npos;
  std::array<char, 16> bytes{};
  if (inet_pton(isV6 ? AF_INET6 : AF_INET, std::string(text).c_str(), bytes.data()) != 1) {
    return std::nullopt;
  }
  return fromBytes({bytes.data(), isV6 ? 16U : 4U});
}

std::optional<Address> Address::fromBytes(std::string_view bytes) {
  if (bytes.size() != 4 && bytes.size() != 16) return std::nullopt;
  if (bytes.starts_with(kMappedPrefix)) bytes.remove_prefix(kMappedPrefix.size());
  Address address;
  address.size_ = static_cast<uint8_t>(bytes.size());
  std::ranges::copy(bytes, address.bytes_.begin());
  return address;
}

std::optional<Address> Address::fromSocket(const sockaddr& address) {
  const auto of = [](const auto& field) {
    return fromBytes({reinterpret_cast<const char*>(&field), sizeof field});
  };
  switch (address.sa_family) {
    case AF_INET: return of(reinterpret_cast<const sockaddr_in&>(address).sin_addr);
    case AF_INET6: return of(reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
    default: return std::nullopt;
  }
}

std::string Address::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(isV4() ? AF_INET : AF_INET6, bytes_.data(), text.data(), text.size());
}

std::optional<Address> Address::embedded() const {
  for (const std::string_view prefix : {kNat64Prefix, kSixToFourPrefix}) {
    if (!isV4() && bytes().starts_with(prefix)) return fromBytes(bytes().substr(prefix.size(), 4));
  }
  return std::nullopt;
}

std::optional<Range> Range::parse(std::string_view text) {
  const size_t slash = text.find('/');
  const auto address = Address::parse(text.substr(0, slash));
  if (!address) return std::nullopt;
  const unsigned written = text.find(':') == text.npos ? 32 : 128;
  const auto prefix = slash == text.npos ? written : parseNumber<unsigned>(text.substr(slash + 1));
  // Of an IPv4-mapped range, the first 96 bits are only spelling.
  const auto spelling = static_cast<unsigned>(written - 8 * address->bytes().size());
  if (!prefix || *prefix > written || *prefix < spelling) return std::nullopt;
  Range range;
  range.prefix_ = *prefix - spelling;
  range.first_ = masked(*address, range.prefix_);
  return range;
}

bool Range::contains(const Address& address) const {
  const std::string_view theirs = address.bytes();
  const std::string_view ours = first_.bytes();
  const size_t whole = prefix_ / 8;
  const unsigned rest = prefix_ % 8;
  return theirs.size() == ours.size() && theirs.starts_with(ours.substr(0, whole)) &&
         (rest == 0 || ((theirs[whole] ^ ours[whole]) & (0xff00 >> rest) & 0xff) == 0);
}

std::string Range::text() const {
  if (prefix_ == 8 * first_.bytes().size()) return first_.text();
  return fmt::format("{}/{}", first_.text(), prefix_);
}

std::optional<HostAndPort> HostAndPort::parse(std::string_view text, uint16_t defaultPort) {
  std::optional<uint16_t> port = defaultPort;
  const size_t colon = text.rfind(':');
  if (colon != text.npos && (text.find(':') == colon || text[colon - 1] == ']')) {
    port = parseNumber<uint16_t>(text.substr(colon + 1));
    text = text.substr(0, colon);
  }
  if (port.value_or(0) == 0) return std::nullopt;
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  if (const auto address = Address::parse(bracketed ? text.substr(1, text.size() - 2) : text)) {
    return HostAndPort{address->text(), *port};
  }
  if (const auto name = canonicalName(text)) return HostAndPort{*name, *port};
  return std::nullopt;
}

std::string HostAndPort::text() const {
  return host.find(':') == host.npos ? fmt::format("{}:{}", host, port)
                                     : fmt::format("[{}]:{}", host, port);
}

std::optional<std::string> canonicalName(std::string_view text) {
  if (text.ends_with('.')) text.remove_suffix(1);
  if (text.empty() || text.size() > 253) return std::nullopt;
  std::string name = lowerCase(text);
  const auto labels = split(name, '.');
  if (!std::ranges::all_of(labels, isLabel) || isNumber(labels.back())) return std::nullopt;
  return name;
}

}  // namespace sandlot::egress
