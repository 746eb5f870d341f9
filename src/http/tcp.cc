#include "http/tcp.h"

#include <linux/sockios.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <map>

#include "base/defer.h"
#include "base/text.h"
#include "base/watchdog.h"

namespace sandlot::http {
namespace {

namespace asio = boost::asio;

using Addresses = std::shared_ptr<addrinfo>;

Task<Addresses> resolve(const Endpoint& endpoint) {
  addrinfo* found = nullptr;
  addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  const std::string port = std::to_string(endpoint.port);
  const auto lookUp = [&] {
    return getaddrinfo(endpoint.host.c_str(), port.c_str(), &hints, &found);
  };
  int result = lookUp();
  if (result == EAI_NONAME) {
    hints.ai_flags = AI_NUMERICSERV;
    result = co_await offload(lookUp);
  }
  if (result != 0) {
    throw Error(Code::ServiceUnavailable,
                "cannot find the host " + quote(endpoint.host) + ": " + gai_strerror(result));
  }
  co_return Addresses(found, freeaddrinfo);
}

Fd openSocket(const addrinfo& address) {
  return Fd(socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

void setOption(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

Endpoint endpointOf(const sockaddr_storage& address, socklen_t size) {
  char host[NI_MAXHOST] = "";
  char port[NI_MAXSERV] = "";
  getnameinfo(reinterpret_cast<const sockaddr*>(&address), size, host, sizeof host, port,
              sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
  return {host, parseNumber<uint16_t>(port).value_or(0)};
}

// Returns an errno, or 0.
Task<int> connectSocket(const Fd& socket, const addrinfo& address, Deadline deadline) {
  if (connect(socket.get(), address.ai_addr, address.ai_addrlen) == 0) co_return 0;
  if (errno != EINPROGRESS) co_return errno;
  asio::posix::stream_descriptor watch(loopExecutor(), socket.get());
  const Defer release([&] { watch.release(); });
  std::optional<Watchdog> limit;
  if (deadline != kNever) limit.emplace(deadline, [&watch] { watch.cancel(); });
  const auto [cancelled] =
      co_await watch.async_wait(watch.wait_write, asio::as_tuple(asio::use_awaitable));
  if (cancelled) co_return ETIMEDOUT;
  int failure = 0;
  socklen_t size = sizeof failure;
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &failure, &size);
  co_return failure;
}

// Asio cannot wait for EPOLLRDHUP alone, so an epoll set of our own does.
class CloseWatcher {
 public:
  static CloseWatcher& shared() {
    static auto* const watcher = new CloseWatcher;
    return *watcher;
  }

  std::shared_ptr<void> add(int socket, std::function<void()> action) {
    const uint64_t id = nextId_++;
    epoll_event event{.events = EPOLLRDHUP | EPOLLONESHOT, .data = {.u64 = id}};
    checked(epoll_ctl(set_.descriptor(), EPOLL_CTL_ADD, socket, &event), "watch a connection");
    actions_.emplace(id, std::move(action));
    return {this, [id](CloseWatcher* watcher) { watcher->actions_.erase(id); }};
  }

 private:
  CloseWatcher() { spawn(run()); }

  Task<> run() {
    while (true) {
      co_await set_.readable();
      for (epoll_event event{}; epoll_wait(set_.descriptor(), &event, 1, 0) == 1;) {
        if (const auto entry = actions_.extract(uint64_t{event.data.u64})) entry.mapped()();
      }
    }
  }

  FdStream set_{Fd(checked(epoll_create1(EPOLL_CLOEXEC), "watch connections"))};
  std::map<uint64_t, std::function<void()>> actions_;
  uint64_t nextId_ = 0;
};

}  // namespace

Task<Fd> listenTcp(Endpoint endpoint) {
  const Addresses addresses = co_await resolve(endpoint);
  int failure = 0;
  for (const addrinfo* address = addresses.get(); address; address = address->ai_next) {
    Fd socket = openSocket(*address);
    if (socket) {
      setOption(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
      if (bind(socket.get(), address->ai_addr, address->ai_addrlen) == 0 &&
          listen(socket.get(), SOMAXCONN) == 0) {
        co_return socket;
      }
    }
    failure = errno;
    if (failure == EADDRINUSE) {
      throw Error(Code::Conflict,
                  "cannot listen on " + endpoint.text() +
                      ": the port is in use. Stop the program that has it, or choose another port",
                  failure);
    }
  }
  throwSystemError("listen on " + endpoint.text(), failure);
}

Fd acceptTcp(int listener, Endpoint& peer) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  Fd socket(accept4(listener, reinterpret_cast<sockaddr*>(&address), &size,
                    SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) return socket;
  tuneTcp(socket.get());
  peer = endpointOf(address, size);
  return socket;
}

Task<std::shared_ptr<Stream>> connectTcp(Endpoint endpoint) {
  co_return co_await connectTcp(std::move(endpoint), kNever);
}

Task<std::shared_ptr<FdStream>> connectTcp(Endpoint endpoint, Deadline deadline) {
  const Addresses addresses = co_await resolve(endpoint);
  int failure = 0;
  for (const addrinfo* address = addresses.get(); address; address = address->ai_next) {
    Fd socket = openSocket(*address);
    failure = errno;
    if (!socket) continue;
    tuneTcp(socket.get());
    failure = co_await connectSocket(socket, *address, deadline);
    if (failure == 0) co_return std::make_shared<FdStream>(std::move(socket));
  }
  throw Error(
      Code::ServiceUnavailable,
      "cannot connect to " + endpoint.text() + ": " + std::generic_category().message(failure),
      failure);
}

Endpoint localEndpoint(int socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  checked(getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size), "name a socket");
  return endpointOf(address, size);
}

bool peerHasClosed(int socket) {
  pollfd query{.fd = socket, .events = POLLRDHUP};
  return poll(&query, 1, 0) > 0;
}

bool hasSentAll(int socket) {
  int unsent = 0;
  return ioctl(socket, SIOCOUTQNSD, &unsent) == 0 && unsent == 0;
}

void tuneTcp(int socket) {
  setOption(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  setOption(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  setOption(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);
  setOption(socket, IPPROTO_TCP, TCP_KEEPINTVL, 15);
}

void probeOften(int socket) {
  setOption(socket, IPPROTO_TCP, TCP_KEEPIDLE, 5);
  setOption(socket, IPPROTO_TCP, TCP_KEEPINTVL, 2);
  setOption(socket, IPPROTO_TCP, TCP_KEEPCNT, 5);
}

void resetOnClose(int socket) {
  const linger none{.l_onoff = 1, .l_linger = 0};
  setsockopt(socket, SOL_SOCKET, SO_LINGER, &none, sizeof none);
}

std::shared_ptr<void> whenPeerCloses(int socket, std::function<void()> action) {
  return CloseWatcher::shared().add(socket, std::move(action));
}

}  // namespace sandlot::http
