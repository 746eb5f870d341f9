#pragma once

#include <optional>

#include "base/fd.h"

// The netfilter rules of the agent's namespace, and the queue in which they hold each SYN.
namespace sandlot::guest::net {

// On loopback: where the rules send accepted connections and all datagrams.
inline constexpr uint16_t kDivertedPort = 1;

void installRules();
Fd openQueue();

struct HeldPacket {
  uint32_t id = 0;
  std::string headers;
};
// Empty if there is none now.
std::optional<HeldPacket> takePacket(const Fd& queue);

// A refused SYN goes on to find no listener, so the kernel answers it with a reset.
enum class Verdict { Divert, Refuse, Drop };
void decide(const Fd& queue, uint32_t packet, Verdict verdict);

}  // namespace sandlot::guest::net
