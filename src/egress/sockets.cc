#include "egress/sockets.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <cstring>

#include "base/defer.h"
#include "http/tcp.h"
#include "link/net_protocol.h"

namespace sandlot::egress {
namespace {

using Descriptor = boost::asio::posix::stream_descriptor;

// A TCP connection is still under way when this returns.
Fd connectedSocket(const Peer& peer, int type) {
  sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(peer.port)};
  sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = htons(peer.port)};
  const bool isV4 = peer.address.isV4();
  const std::string_view bytes = peer.address.bytes();
  std::memcpy(isV4 ? static_cast<void*>(&four.sin_addr) : &six.sin6_addr, bytes.data(),
              bytes.size());
  Fd made(checked(socket(isV4 ? AF_INET : AF_INET6, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                  "make a socket"));
  const int result = isV4 ? connect(made.get(), reinterpret_cast<sockaddr*>(&four), sizeof four)
                          : connect(made.get(), reinterpret_cast<sockaddr*>(&six), sizeof six);
  if (result < 0 && errno != EINPROGRESS) throwSystemError("connect");
  return made;
}

}  // namespace

Task<std::shared_ptr<Stream>> Dialer::dial(Peer peer, Deadline deadline) {
  if (wasReset_) throwSystemError("connect", ECANCELED);
  Fd socket = connectedSocket(peer, SOCK_STREAM);
  // The guest's own probes end at its agent, so only the host's can tell that a server has gone.
  http::tuneTcp(socket.get());
  int failure = ETIMEDOUT;
  {
    Descriptor watch(loopExecutor(), socket.get());
    const Defer release([&] { watch.release(); });
    const auto settled = std::make_shared<Signal>();
    settled_ = settled;
    watch.async_wait(Descriptor::wait_write, [settled](auto) { settled->notify(); });
    const bool inTime = co_await settled->wait(deadline);
    socklen_t size = sizeof failure;
    if (inTime) getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &failure, &size);
  }
  if (wasReset_ || failure != 0) throwSystemError("connect", wasReset_ ? ECANCELED : failure);
  socket_ = std::make_shared<FdStream>(std::move(socket));
  co_return socket_;
}

void Dialer::reset() {
  wasReset_ = true;
  if (settled_) settled_->notify();
  if (!socket_ || socket_->descriptor() < 0) return;
  http::resetOnClose(socket_->descriptor());
  socket_->close();
}

DatagramSocket::DatagramSocket(const Peer& peer) : socket_(connectedSocket(peer, SOCK_DGRAM)) {}

void DatagramSocket::send(std::string_view payload) {
  ::send(socket_.descriptor(), payload.data(), payload.size(), MSG_NOSIGNAL);
}

Task<std::string> DatagramSocket::receive() {
  // Shared, so that a flow that waits holds no buffer.
  static std::array<char, link::kMaxDatagramSize> buffer;
  while (true) {
    co_await socket_.readable();
    const ssize_t count = recv(socket_.descriptor(), buffer.data(), buffer.size(), 0);
    if (count >= 0) co_return std::string(buffer.data(), count);
    if (errno != EAGAIN) throwSystemError("receive a datagram");
  }
}

bool hostHasIpv6() {
  static const Peer global{Address::parse("2000::1").value_or(Address()), link::kDnsPort};
  try {
    connectedSocket(global, SOCK_DGRAM);
    return true;
  } catch (const Error&) {
    return false;
  }
}

Task<std::string> readExactly(Stream& stream, size_t count) {
  std::string bytes(count, '\0');
  for (std::span<char> rest = bytes; !rest.empty();) {
    const size_t got = co_await stream.read(rest);
    if (got == 0) throw Error(Code::ServiceUnavailable, "the other side hung up");
    rest = rest.subspan(got);
  }
  co_return bytes;
}

}  // namespace sandlot::egress
