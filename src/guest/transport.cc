#include "guest/transport.h"

// <linux/vm_sockets.h> needs this one first.
// clang-format off
#include <sys/socket.h>
#include <linux/vm_sockets.h>
// clang-format on
#include <unistd.h>

#include <array>

#include "base/files.h"
#include "base/text.h"
#include "guest/await_device.h"
#include "link/protocol.h"

namespace sandlot::guest {
namespace {

Fd tryOpenSerialPort() {
  std::error_code absent;
  for (const auto& port : fs::directory_iterator("/sys/class/virtio-ports", absent)) {
    if (trim(readFileIfPresent(port.path() / "name").value_or("")) == link::kSerialPortName) {
      return openFile("/dev" / port.path().filename(), O_RDWR | O_NONBLOCK);
    }
  }
  return {};
}

Fd listenOnVsock() {
  Fd listener(checked(socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                      "make a vsock socket"));
  const sockaddr_vm address{
      .svm_family = AF_VSOCK, .svm_port = link::kVsockPort, .svm_cid = VMADDR_CID_ANY};
  checked(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
          "bind the vsock port");
  checked(listen(listener.get(), SOMAXCONN), "listen on vsock");
  return listener;
}

}  // namespace

Transport::Transport(std::string_view kind, link::GuestEnd& end) : end_(end) {
  if (kind == "serial") {
    attach(awaitDevice("the virtio-serial port sandlot.link", tryOpenSerialPort));
  } else if (kind == "vsock") {
    listener_ = listenOnVsock();
    listenerWatch_.emplace(listener_.get(), EPOLLIN, [this] { accept(); });
  } else {
    throw Error(Code::Internal, "the kernel argument sandlot.link must be serial or vsock");
  }
}

// Edge-triggered, because a serial port reports a hang-up for as long as the host is away.
void Transport::attach(Fd descriptor) {
  wireWatch_.reset();
  wire_ = std::move(descriptor);
  wireWatch_.emplace(wire_.get(), EPOLLIN | EPOLLOUT | EPOLLET, [this] {
    writable_ = true;
    read();
  });
}

void Transport::accept() {
  sockaddr_vm peer{};
  socklen_t size = sizeof peer;
  Fd connection(accept4(listener_.get(), reinterpret_cast<sockaddr*>(&peer), &size,
                        SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (connection && peer.svm_cid == VMADDR_CID_HOST) attach(std::move(connection));
}

// The host's replay limit bounds how much one call can find.
void Transport::read() {
  static std::array<char, 128 << 10> buffer;
  ssize_t count = 1;
  while (count > 0) {
    // A serial port gives a page at a time.
    size_t filled = 0;
    while (filled < buffer.size() &&
           (count = ::read(wire_.get(), &buffer[filled], buffer.size() - filled)) > 0) {
      filled += count;
    }
    if (filled > 0) end_.receive({buffer.data(), filled});
  }
}

void Transport::flush() {
  for (std::string_view bytes = end_.output(); writable_ && !bytes.empty(); bytes = end_.output()) {
    const ssize_t count = write(wire_.get(), bytes.data(), bytes.size());
    writable_ = count > 0 || (count < 0 && errno == ENOMEM);
    if (count > 0) end_.sent(count);
  }
}

}  // namespace sandlot::guest
