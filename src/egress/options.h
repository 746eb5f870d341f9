#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sandlot::egress {

// The operator's settings for guests' traffic. Network's constructor throws Code::InvalidRequest
// for a value that it cannot read.
struct NetworkOptions {
  // "ADDRESS", "ADDRESS:PORT" or "[ADDRESS]:PORT". None: those of /etc/resolv.conf.
  std::vector<std::string> resolvers;
  // "http://[USER:PASSWORD@]HOST:PORT" or "socks5://...". Empty: connections are made directly.
  std::string upstreamProxy;
  // Of each sandbox: its open TCP connections and UDP flows together.
  uint32_t maxConnections = 1024;
  // Of each sandbox, in each direction. 0 is no limit.
  uint64_t maxBytesPerSecond = 0;
};

}  // namespace sandlot::egress
