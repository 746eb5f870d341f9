#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

struct sockaddr;

namespace sandlot::egress {

// An IP address. An IPv4-mapped one becomes the IPv4 address that it stands for, so that each
// address has one spelling. The default is 0.0.0.0.
class Address {
 public:
  // Dotted decimal without leading zeros, or IPv6 without brackets or a zone.
  static std::optional<Address> parse(std::string_view text);
  // 4 or 16 bytes, in network order.
  static std::optional<Address> fromBytes(std::string_view bytes);
  static std::optional<Address> fromSocket(const sockaddr& address);

  bool isV4() const { return size_ == 4; }
  std::string_view bytes() const { return {bytes_.data(), size_}; }
  std::string text() const;
  // The IPv4 address that a NAT64 gateway or a 6to4 relay would deliver to.
  std::optional<Address> embedded() const;

  auto operator<=>(const Address&) const = default;

 private:
  uint8_t size_ = 4;
  std::array<char, 16> bytes_{};
};

class Range {
 public:
  // "10.0.0.0/8", or one address. Bits beyond the prefix are dropped.
  static std::optional<Range> parse(std::string_view text);

  bool contains(const Address& address) const;
  const Address& first() const { return first_; }
  unsigned prefix() const { return prefix_; }
  std::string text() const;

  bool operator==(const Range&) const = default;

 private:
  Address first_;
  unsigned prefix_ = 32;
};

// A name in lower case without its trailing dot, or an address without brackets; and a port.
struct HostAndPort {
  std::string host;
  uint16_t port = 0;

  // "host:port" or "[v6]:port". The port may be left out if there is a default.
  static std::optional<HostAndPort> parse(std::string_view text, uint16_t defaultPort = 0);
  std::string text() const;

  bool operator==(const HostAndPort&) const = default;
};

// In lower case, without its trailing dot. Empty unless it is a DNS name of letters, digits, '-'
// and '_' that no resolver would read as an address.
std::optional<std::string> canonicalName(std::string_view text);

}  // namespace sandlot::egress
