#pragma once

#include <netinet/in.h>

#include <array>
#include <string>
#include <string_view>

#include "link/net_protocol.h"

namespace sandlot::guest::net {

// What differs between IPv4 and IPv6. Addresses are in network order.
struct Family {
  uint8_t domain;
  int level;  // Of the next two socket options.
  int transparent;
  int originalDestination;
  std::string_view loopback;
  std::string_view gateway;
  std::string_view guest;
  uint8_t prefix;
};

// 192.0.0.0/29 is set aside for links within one host (RFC 7335), so it hides no real address.
inline constexpr std::array<Family, 2> kFamilies{{
    {AF_INET,
     SOL_IP,
     IP_TRANSPARENT,
     IP_ORIGDSTADDR,
     {"\x7F\0\0\1", 4},
     link::kResolverAddress,
     {"\xC0\0\0\2", 4},
     29},
    {AF_INET6,
     SOL_IPV6,
     IPV6_TRANSPARENT,
     IPV6_ORIGDSTADDR,
     {"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1", 16},
     {"\xFD\x73\x61\x6E\x64\x6C\0\0\0\0\0\0\0\0\0\1", 16},
     {"\xFD\x73\x61\x6E\x64\x6C\0\0\0\0\0\0\0\0\0\2", 16},
     64},
}};

// A socket's address, of either family.
class SocketAddress {
 public:
  SocketAddress() = default;
  SocketAddress(std::string_view address, uint16_t port) {
    storage_.six.sin6_family = address.size() == sizeof(in_addr) ? AF_INET : AF_INET6;
    storage_.six.sin6_port = htons(port);
    void* target = isV4() ? static_cast<void*>(&storage_.four.sin_addr) : &storage_.six.sin6_addr;
    address.copy(static_cast<char*>(target), sizeof(in6_addr));
  }

  std::string address() const {
    if (isV4()) return {reinterpret_cast<const char*>(&storage_.four.sin_addr), sizeof(in_addr)};
    return {reinterpret_cast<const char*>(&storage_.six.sin6_addr), sizeof(in6_addr)};
  }
  uint16_t port() const { return ntohs(storage_.six.sin6_port); }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }

  socklen_t size = sizeof(sockaddr_in6);

 private:
  bool isV4() const { return storage_.six.sin6_family == AF_INET; }

  union {
    sockaddr_in6 six;
    sockaddr_in four;
  } storage_{};
};

}  // namespace sandlot::guest::net
