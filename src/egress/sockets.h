#pragma once

#include "base/stream.h"
#include "egress/policy/address.h"

namespace sandlot::egress {

struct Peer {
  Address address;
  uint16_t port = 0;

  auto operator<=>(const Peer&) const = default;
};

// One outgoing TCP connection, which another task may end at any stage.
class Dialer {
 public:
  // Gives up at the deadline. After a failure it may be called again.
  Task<std::shared_ptr<Stream>> dial(Peer peer, Deadline deadline);
  // For good. The server sees a reset, and so cannot take what was cut short for the whole.
  void reset();

 private:
  std::shared_ptr<FdStream> socket_;
  std::shared_ptr<Signal> settled_;
  bool wasReset_ = false;
};

// A UDP socket that hears only its peer.
class DatagramSocket {
 public:
  explicit DatagramSocket(const Peer& peer);

  // It may be lost, as any datagram.
  void send(std::string_view payload);
  // Throws once closed, and if the peer's port is.
  Task<std::string> receive();
  void close() { socket_.close(); }

 private:
  FdStream socket_;
};

// Whether this machine has a route to the IPv6 internet. Nothing is sent to find out.
bool hostHasIpv6();

// Throws if the stream ends first.
Task<std::string> readExactly(Stream& stream, size_t count);

}  // namespace sandlot::egress
