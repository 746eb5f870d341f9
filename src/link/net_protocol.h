#pragma once

#include "link/protocol.h"

// How a guest's outgoing traffic crosses the link. Addresses are 4 or 16 bytes in network order.
namespace sandlot::link {

// The guest's name server, 192.0.0.1, which the host plays.
inline constexpr std::string_view kResolverAddress{"\xC0\0\0\1", 4};
inline constexpr uint16_t kDnsPort = 53;

// WatchConnections' results: each is a SYN that the agent holds. The host refuses it with a Number
// on the same lane, or accepts it with CarryConnection. A new lane is told all that are still held.
struct ConnectionAttempt {
  uint64_t id = 0;
  std::string address;
  uint16_t port = 0;
};
SANDLOT_MESSAGE(ConnectionAttempt, m.id, m.address, m.port)

// CarryConnection takes the attempt's Number. Bytes follow in both directions, and an empty message
// ends a direction. When the host finishes the lane the agent closes the socket, with a reset if
// the host's direction has not ended. A reset by the guest's program is a failure.

// CarryDatagrams' messages, in both directions.
struct Datagram {
  std::string guestAddress;
  uint16_t guestPort = 0;
  std::string remoteAddress;
  uint16_t remotePort = 0;
  std::string payload;
};
SANDLOT_MESSAGE(Datagram, m.guestAddress, m.guestPort, m.remoteAddress, m.remotePort, m.payload)

inline constexpr size_t kMaxDatagramSize = 65535;

}  // namespace sandlot::link
