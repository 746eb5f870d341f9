#include "guest/ports.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>

#include "guest/listening_ports.h"
#include "guest/sockets.h"
#include "link/file_protocol.h"

namespace sandlot::guest {
namespace {

// Returns the errno, or 0 once the connection is made.
int connectToLoopback(const Fd& socket, int family, uint16_t port) {
  const sockaddr_in four{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  const sockaddr_in6 six{
      .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback};
  const int result =
      family == AF_INET
          ? ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&four), sizeof four)
          : ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&six), sizeof six);
  return result == 0 || errno == EISCONN ? 0 : errno;
}

class PortResponder final : public Responder {
 public:
  PortResponder(uint16_t port, Action wake) : port_(port), wake_(std::move(wake)) { open(AF_INET); }

  ~PortResponder() override {
    // The server must not take a request that was cut short for a whole one.
    if (!inputEnded_) resetOnClose(socket_);
  }

  bool step(link::Lane& lane) override {
    if (!connected_) {
      if (!connect()) return true;
      connected_ = true;
      sendResult(lane, link::Nothing());
    }
    if (!inputEnded_) forwardInput(lane);
    if (!outputEnded_) forwardOutput(lane);
    return !inputEnded_ || !outputEnded_;
  }

 private:
  void open(int family) {
    watch_.reset();
    family_ = family;
    socket_ =
        Fd(checked(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "make a socket"));
    const int on = 1;
    setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    watch_.emplace(socket_.get(), EPOLLIN | EPOLLOUT | EPOLLET, wake_);
  }

  // Calling connect() again tells how the first call has fared.
  bool connect() {
    const int number = connectToLoopback(socket_, family_, port_);
    if (number == 0) return true;
    if (number == EINPROGRESS || number == EALREADY) return false;
    if (family_ == AF_INET && number == ECONNREFUSED) {
      open(AF_INET6);
      return connect();
    }
    const std::string port = "port " + std::to_string(port_);
    if (family_ == AF_INET) throwSystemError("connect to " + port, number);
    throw Error(Code::FailedPrecondition, "nothing in the sandbox listens on " + port,
                ECONNREFUSED);
  }

  void forwardInput(link::Lane& lane) {
    while (true) {
      if (written_ == segment_.size()) {
        auto segment = lane.receive();
        if (!segment) break;
        segment_ = std::move(*segment);
        written_ = 0;
      }
      const ssize_t count =
          send(socket_.get(), &segment_[written_], segment_.size() - written_, MSG_NOSIGNAL);
      if (count < 0 && errno == EAGAIN) return;
      // A server that has stopped reading may still have answered, so the rest is just dropped.
      if (count < 0 && errno == ECONNRESET) wasReset_ = true;
      written_ = count < 0 ? segment_.size() : written_ + count;
    }
    if (!lane.ended()) return;
    shutdown(socket_.get(), SHUT_WR);
    inputEnded_ = true;
  }

  void forwardOutput(link::Lane& lane) {
    static std::array<char, 2 * link::kSegmentSize> buffer;
    while (lane.hasRoom()) {
      const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
      if (count < 0 && errno == EAGAIN) return;
      if (count < 0 || (count == 0 && wasReset_)) {
        throw Error(Code::FailedPrecondition, "the server in the sandbox reset the connection",
                    ECONNRESET);
      }
      if (count == 0) {
        outputEnded_ = true;
        return lane.finish();
      }
      sendSegment(lane, std::string_view(buffer.data(), count));
    }
  }

  uint16_t port_;
  Action wake_;
  int family_ = AF_INET;
  Fd socket_;
  std::optional<Watch> watch_;
  std::string segment_;
  size_t written_ = 0;
  bool connected_ = false;
  bool wasReset_ = false;
  bool inputEnded_ = false;
  bool outputEnded_ = false;
};

}  // namespace

void servePorts(Dispatcher& dispatcher) {
  using namespace link;
  dispatcher.onStream<Number>(Method::Connect, [](Number port, Action wake) {
    return std::make_unique<PortResponder>(static_cast<uint16_t>(port.value), std::move(wake));
  });
  dispatcher.onBlocking<Nothing>(Method::ListPorts, [](Nothing) { return &listPorts; });
}

}  // namespace sandlot::guest
