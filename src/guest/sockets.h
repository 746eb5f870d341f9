#pragma once

#include <sys/socket.h>

#include "base/fd.h"
#include "link/multiplexer.h"
#include "link/protocol.h"

// What incoming and outgoing TCP connections have in common.
namespace sandlot::guest {

inline void resetOnClose(const Fd& socket) {
  const linger none{.l_onoff = 1, .l_linger = 0};
  setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &none, sizeof none);
}

inline void sendSegment(link::Lane& lane, std::string_view bytes) {
  std::string segment;
  segment.reserve(bytes.size() + 1);  // With the byte that marks a result.
  segment.append(bytes);
  lane.send(link::packResult(std::move(segment)));
}

}  // namespace sandlot::guest
