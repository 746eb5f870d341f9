#include <netinet/udp.h>
#include <sys/socket.h>

#include <cstring>

#include "guest/net/addresses.h"
#include "guest/net/netlink.h"
#include "guest/net/responders.h"

namespace sandlot::guest::net {
namespace {

// Room for one control message that holds an address.
struct Control {
  struct {
    size_t size;
    int level;
    int type;
  } header;
  union {
    sockaddr_in6 original;
    in_pktinfo four;
    in6_pktinfo six;
  };
};
static_assert(offsetof(Control, original) == CMSG_LEN(0));

msghdr envelope(SocketAddress& peer, iovec& content, Control& control) {
  return {.msg_name = peer.get(),
          .msg_namelen = peer.size,
          .msg_iov = &content,
          .msg_iovlen = 1,
          .msg_control = &control,
          .msg_controllen = sizeof control};
}

std::optional<link::Datagram> receiveDatagram(const Fd& receiver) {
  static std::array<char, link::kMaxDatagramSize> buffer;
  SocketAddress guest;
  iovec content{buffer.data(), buffer.size()};
  Control control{};
  msghdr header = envelope(guest, content, control);
  const ssize_t count = recvmsg(receiver.get(), &header, 0);
  if (count < 0) return std::nullopt;
  SocketAddress remote;
  std::memcpy(remote.get(), &control.original, sizeof control.original);
  return link::Datagram{guest.address(), guest.port(), remote.address(), remote.port(),
                        std::string(buffer.data(), count)};
}

// It may be lost, as any datagram. IPv4 needs no checksum, and the kernel fills in IPv6's.
void deliverDatagram(const Sockets& sockets, const link::Datagram& datagram) {
  const bool isV4 = datagram.guestAddress.size() == sizeof(in_addr);
  udphdr udp{};
  udp.source = htons(datagram.remotePort);
  udp.dest = htons(datagram.guestPort);
  udp.len = htons(sizeof udp + datagram.payload.size());
  std::string packet = bytesOf(udp) + datagram.payload;
  iovec content{packet.data(), packet.size()};
  Control control{};
  if (isV4) {
    control.header = {CMSG_LEN(sizeof control.four), SOL_IP, IP_PKTINFO};
    datagram.remoteAddress.copy(reinterpret_cast<char*>(&control.four.ipi_spec_dst),
                                sizeof(in_addr));
  } else {
    control.header = {CMSG_LEN(sizeof control.six), SOL_IPV6, IPV6_PKTINFO};
    datagram.remoteAddress.copy(reinterpret_cast<char*>(&control.six.ipi6_addr), sizeof(in6_addr));
  }
  SocketAddress guest(datagram.guestAddress, 0);
  msghdr header = envelope(guest, content, control);
  header.msg_controllen = CMSG_ALIGN(control.header.size);
  sendmsg(sockets.senders[isV4 ? 0 : 1].get(), &header, 0);
}

// While the lane is full or gone, datagrams wait in the sockets' buffers.
class DatagramResponder final : public Responder {
 public:
  DatagramResponder(const Sockets& sockets, const Action& wake) : sockets_(sockets) {
    for (size_t index = 0; index < receivers_.size(); ++index) {
      // A copy, since the last epoch's responder may still be watching the socket.
      receivers_[index] = sockets.receivers[index].duplicate();
      watches_[index].emplace(receivers_[index].get(), EPOLLIN | EPOLLET, wake);
    }
  }

  bool step(link::Lane& lane) override {
    while (const auto incoming = lane.receive()) {
      deliverDatagram(sockets_, link::decode<link::Datagram>(*incoming));
    }
    for (bool more = true; more && lane.hasRoom();) {
      more = false;
      for (const Fd& receiver : receivers_) {
        const auto datagram = receiveDatagram(receiver);
        if (datagram) sendResult(lane, *datagram);
        more |= datagram.has_value();
      }
    }
    return !lane.ended();
  }

 private:
  const Sockets& sockets_;
  std::array<Fd, 2> receivers_;
  std::array<std::optional<Watch>, 2> watches_;
};

}  // namespace

std::unique_ptr<Responder> carryDatagrams(const Sockets& sockets, const Action& wake) {
  return std::make_unique<DatagramResponder>(sockets, wake);
}

}  // namespace sandlot::guest::net
