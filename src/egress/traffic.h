#pragma once

#include <cstdint>
#include <string>

#include "base/enum_names.h"
#include "base/time.h"

// What a sandbox's traffic leaves on record. All text is valid UTF-8.
namespace sandlot::egress {

enum class TrafficKind { Tcp, Udp, Dns };
inline constexpr auto kTrafficKindNames = enumNames<TrafficKind>("tcp", "udp", "dns");

// One connection, UDP flow or lookup.
struct LogEntry {
  uint64_t sequence = 0;  // Rises from 1.
  Time time;
  TrafficKind kind = TrafficKind::Tcp;
  std::string address;  // Empty for a lookup.
  uint16_t port = 0;
  std::string name;  // Looked up, or given in SNI or Host. It may be empty.
  bool allowed = false;
  std::string rule;   // What decided.
  std::string error;  // Why an allowed attempt failed, if it did.
  bool intercepted = false;
  uint64_t bytesSent = 0;  // By the guest. These two grow while it is open.
  uint64_t bytesReceived = 0;
};

struct Counters {
  uint64_t bytesSent = 0;  // By the guest.
  uint64_t bytesReceived = 0;
  uint64_t tcpOpen = 0;
  uint64_t tcpTotal = 0;  // Those that were allowed.
  uint64_t tcpDenied = 0;
  uint64_t udpOpen = 0;
};

}  // namespace sandlot::egress
