#include "guest/net/attempts.h"

#include "guest/net/addresses.h"
#include "guest/net/rules.h"
#include "guest/sockets.h"
#include "link/bytes.h"

namespace sandlot::guest::net {
namespace {

// Beyond this a SYN is dropped, and its sender tries again.
constexpr size_t kMaxAttempts = 4096;

}  // namespace

Attempts::Attempts(const Sockets& sockets)
    : queue_(sockets.queue), queueWatch_(queue_.get(), EPOLLIN, [this] { takePackets(); }) {
  for (size_t index = 0; index < listenerWatches_.size(); ++index) {
    const Fd& listener = sockets.listeners[index];
    listenerWatches_[index].emplace(listener.get(), EPOLLIN | EPOLLET,
                                    [this, &listener] { acceptAll(listener); });
  }
}

std::optional<Attempts::Ends> Attempts::endsOf(std::string_view headers) {
  constexpr size_t kV6HeaderSize = 40;
  if (headers.size() < kV6HeaderSize) return std::nullopt;
  const bool isV4 = headers[0] >> 4 == 4;
  const size_t width = isV4 ? sizeof(in_addr) : sizeof(in6_addr);
  const size_t source = isV4 ? 12 : 8;
  const size_t tcp = isV4 ? (headers[0] & 0xF) * sizeof(uint32_t) : kV6HeaderSize;
  const bool hasExtensions = !isV4 && headers[6] != IPPROTO_TCP;
  if (hasExtensions || headers.size() < tcp + 2 * sizeof(uint16_t)) return std::nullopt;
  std::string_view ports = headers.substr(tcp);
  return Ends{std::string(headers.substr(source, width)), ntohs(link::takeNumber<uint16_t>(ports)),
              std::string(headers.substr(source + width, width)),
              ntohs(link::takeNumber<uint16_t>(ports))};
}

// Not all at once, so that a flood leaves time for the rest of the agent's work.
void Attempts::takePackets() {
  constexpr int kBatch = 64;
  for (int count = 0; count < kBatch; ++count) {
    const auto packet = takePacket(queue_);
    if (!packet) break;
    const auto ends = endsOf(packet->headers);
    const auto earlier = ends ? ids_.find(*ends) : ids_.end();
    if (earlier != ids_.end()) {
      Attempt& attempt = attempts_.at(earlier->second);
      const uint32_t older = std::exchange(attempt.packet, packet->id);
      attempt.accepted ? decide(queue_, packet->id, Verdict::Divert)
                       : decide(queue_, older, Verdict::Drop);
    } else if (!ends || attempts_.size() == kMaxAttempts) {
      decide(queue_, packet->id, Verdict::Drop);
    } else {
      ids_[*ends] = ++lastId_;
      attempts_[lastId_] = {*ends, packet->id};
    }
  }
  if (onNew) onNew();
}

std::optional<link::ConnectionAttempt> Attempts::next(uint64_t after) const {
  for (auto entry = attempts_.upper_bound(after); entry != attempts_.end(); ++entry) {
    const auto& [id, attempt] = *entry;
    if (!attempt.accepted) return {{id, attempt.ends.destination, attempt.ends.destinationPort}};
  }
  return std::nullopt;
}

void Attempts::refuse(uint64_t id) {
  const auto found = attempts_.find(id);
  if (found == attempts_.end() || found->second.accepted) return;
  decide(queue_, found->second.packet, Verdict::Refuse);
  forget(id);
}

void Attempts::admit(uint64_t id, std::function<void(Fd)> accepted) {
  const auto found = attempts_.find(id);
  if (found == attempts_.end() || found->second.accepted) {
    throw Error(Code::NotFound, "no such connection waits");
  }
  found->second.accepted = std::move(accepted);
  decide(queue_, found->second.packet, Verdict::Divert);
}

void Attempts::forget(uint64_t id) {
  if (const auto entry = attempts_.extract(id)) ids_.erase(entry.mapped().ends);
}

void Attempts::acceptAll(const Fd& listener) {
  while (true) {
    SocketAddress source;
    SocketAddress destination;
    Fd socket(accept4(listener.get(), source.get(), &source.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket && errno == ECONNABORTED) continue;
    if (!socket) return;
    getsockname(socket.get(), destination.get(), &destination.size);
    const auto found =
        ids_.find({source.address(), source.port(), destination.address(), destination.port()});
    if (found == ids_.end() || !attempts_.at(found->second).accepted) {
      resetOnClose(socket);
      continue;
    }
    const auto accepted = attempts_.at(found->second).accepted;
    forget(found->second);
    accepted(std::move(socket));
  }
}

}  // namespace sandlot::guest::net
