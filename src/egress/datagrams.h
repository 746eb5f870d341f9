#pragma once

#include <map>

#include "egress/gateway.h"
#include "link/host/net.h"

namespace sandlot::egress {

// One guest's UDP: its lookups, and a flow for each pair of sockets.
class Datagrams : public std::enable_shared_from_this<Datagrams> {
 public:
  Datagrams(std::shared_ptr<Gateway> gateway, std::shared_ptr<link::OutgoingTraffic> traffic)
      : gateway_(std::move(gateway)), traffic_(std::move(traffic)) {}

  // Sends it on, or drops it. Throws only if the agent has broken the protocol.
  void take(link::Datagram datagram);

 private:
  class UdpFlow;
  using Ends = std::pair<Peer, Peer>;  // The guest's, and the remote one.

  static Task<> answer(std::shared_ptr<Datagrams> self, link::Datagram query);
  UdpFlow* begin(const Ends& ends);

  std::shared_ptr<Gateway> gateway_;
  std::shared_ptr<link::OutgoingTraffic> traffic_;
  std::map<Ends, UdpFlow*> flows_;
  Ends lastRefused_;  // Logged once, however many datagrams follow.
  size_t lookups_ = 0;
};

// An end of a connection or a datagram, as the agent gave it. Throws if it is none.
Peer peerOf(std::string_view address, uint16_t port);
bool isNameServer(const Peer& peer);

}  // namespace sandlot::egress
