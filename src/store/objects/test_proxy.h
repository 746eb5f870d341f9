#pragma once

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <thread>

#include "base/error.h"
#include "base/fd.h"

namespace sandlot::store {

// A port on loopback whose connections nobody accepts.
struct TestPort {
  TestPort() : socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    checked(bind(socket.get(), reinterpret_cast<sockaddr*>(&address), size), "bind");
    checked(listen(socket.get(), 64), "listen");
    getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
    url = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  }

  Fd socket;
  std::string url;
};

// Passes on one connection at a time to "http://ADDRESS:PORT", and cuts it after so many bytes.
class TestProxy {
 public:
  TestProxy(const std::string& url, size_t cutAfter) : cutAfter_(cutAfter) {
    const size_t host = url.find("//") + 2;
    const size_t colon = url.rfind(':');
    inet_pton(AF_INET, url.substr(host, colon - host).c_str(), &target_.sin_addr);
    target_.sin_port = htons(std::stoi(url.substr(colon + 1)));
    thread_ = std::jthread([this] {
      while (const Fd client{accept4(port_.socket.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
        relay(client);
      }
    });
  }
  ~TestProxy() { shutdown(port_.socket.get(), SHUT_RDWR); }

  const std::string& url() const { return port_.url; }
  int cuts() const { return cuts_; }

 private:
  void relay(const Fd& client) {
    const Fd server(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (connect(server.get(), reinterpret_cast<sockaddr*>(&target_), sizeof target_) != 0) return;
    std::array<pollfd, 2> ends{{{client.get(), POLLIN, 0}, {server.get(), POLLIN, 0}}};
    std::array<char, 64 << 10> buffer{};
    for (size_t passed = 0; passed < cutAfter_;) {
      poll(ends.data(), ends.size(), -1);
      const size_t from = ends[0].revents != 0 ? 0 : 1;
      const ssize_t count = recv(ends[from].fd, buffer.data(), buffer.size(), 0);
      if (count <= 0 || send(ends[1 - from].fd, buffer.data(), count, MSG_NOSIGNAL) < count) return;
      passed += count;
    }
    ++cuts_;
  }

  TestPort port_;
  sockaddr_in target_{.sin_family = AF_INET};
  size_t cutAfter_;
  std::atomic<int> cuts_ = 0;
  std::jthread thread_;
};

}  // namespace sandlot::store
