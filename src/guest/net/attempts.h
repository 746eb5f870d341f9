#pragma once

#include <map>
#include <optional>

#include "guest/loop.h"
#include "guest/net/wiring.h"
#include "link/net_protocol.h"

namespace sandlot::guest::net {

// Connections that programs have begun, from their SYN until the host has refused or taken them.
class Attempts {
 public:
  explicit Attempts(const Sockets& sockets);

  // Runs when there is a new attempt.
  Action onNew;

  // The oldest beyond that id that waits for the host.
  std::optional<link::ConnectionAttempt> next(uint64_t after) const;
  void refuse(uint64_t id);
  // Lets the SYN through. `accepted` then gets the socket, unless forget() comes first.
  void admit(uint64_t id, std::function<void(Fd)> accepted);
  void forget(uint64_t id);

 private:
  struct Ends {
    std::string source;
    uint16_t sourcePort;
    std::string destination;
    uint16_t destinationPort;

    auto operator<=>(const Ends&) const = default;
  };
  struct Attempt {
    Ends ends;
    uint32_t packet;
    std::function<void(Fd)> accepted;  // Set once it is admitted.
  };

  static std::optional<Ends> endsOf(std::string_view headers);
  void takePackets();
  void acceptAll(const Fd& listener);

  const Fd& queue_;
  std::map<uint64_t, Attempt> attempts_;
  std::map<Ends, uint64_t> ids_;
  uint64_t lastId_ = 0;
  Watch queueWatch_;
  std::array<std::optional<Watch>, 2> listenerWatches_;
};

}  // namespace sandlot::guest::net
