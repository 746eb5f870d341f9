#pragma once

#include <array>

#include "base/fd.h"

// The guest's eth0 is one end of a veth pair. The other end lies in a network namespace of the
// agent's own, where every address is local and rules divert all TCP and UDP to these sockets. So
// firewalls and container engines in the guest find an ordinary interface, and no rules of ours.
namespace sandlot::guest::net {

// Each array is in the order of kFamilies.
struct Sockets {
  Fd queue;  // Gets each SYN, which goes no further without a verdict.
  std::array<Fd, 2> listeners;
  std::array<Fd, 2> receivers;  // UDP.
  std::array<Fd, 2> senders;    // Raw UDP, from any address.
};

Sockets wire();

void setOption(const Fd& socket, int level, int name, int value);

}  // namespace sandlot::guest::net
