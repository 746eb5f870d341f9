#include "base/unix_socket.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>

#include "base/error.h"

namespace sandlot {
namespace {

// Reaches the path through a descriptor of its folder, which keeps the address short.
Fd socketAt(const fs::path& path, decltype(&::connect) call, std::string_view verb) {
  const Fd folder = openFile(path.parent_path(), O_PATH | O_DIRECTORY);
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to_n(address.sun_path, sizeof address.sun_path - 1, "/proc/self/fd/{}/{}",
                   folder.get(), path.filename().string());
  Fd result(
      checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket"));
  const std::string action = fmt::format("{} {}", verb, path.string());
  checked(call(result.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), action);
  return result;
}

struct DescriptorMessage {
  iovec data;
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

}  // namespace

Fd listenUnix(const fs::path& path) {
  unlink(path.c_str());
  Fd listener = socketAt(path, ::bind, "listen on");
  checked(listen(listener.get(), 16), "listen");
  return listener;
}

Fd connectUnix(const fs::path& path) { return socketAt(path, ::connect, "connect to"); }

bool sendWithDescriptor(int socket, std::string_view message, int descriptor) {
  DescriptorMessage packet{.data = {const_cast<char*>(message.data()), message.size()}};
  cmsghdr* control = CMSG_FIRSTHDR(&packet.header);
  control->cmsg_len = CMSG_LEN(sizeof descriptor);
  control->cmsg_level = SOL_SOCKET;
  control->cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(control), &descriptor, sizeof descriptor);
  return sendmsg(socket, &packet.header, MSG_NOSIGNAL) == static_cast<ssize_t>(message.size());
}

Fd receiveDescriptor(int socket) {
  char byte = 0;
  DescriptorMessage packet{.data = {&byte, 1}};
  if (TEMP_FAILURE_RETRY(recvmsg(socket, &packet.header, MSG_CMSG_CLOEXEC)) <= 0) return {};
  const cmsghdr* control = CMSG_FIRSTHDR(&packet.header);
  if (control == nullptr || control->cmsg_type != SCM_RIGHTS) return {};
  int descriptor = -1;
  memcpy(&descriptor, CMSG_DATA(control), sizeof descriptor);
  return Fd(descriptor);
}

}  // namespace sandlot
