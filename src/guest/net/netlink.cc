#include "guest/net/netlink.h"

#include <arpa/inet.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include "base/error.h"
#include "link/bytes.h"

namespace sandlot::guest::net {

std::string attribute(uint16_t type, std::string_view payload) {
  const nlattr header{static_cast<uint16_t>(NLA_HDRLEN + payload.size()), type};
  std::string bytes = bytesOf(header).append(payload);
  bytes.resize(NLA_ALIGN(bytes.size()));
  return bytes;
}

std::string nested(uint16_t type, std::string_view attributes) {
  return attribute(type | NLA_F_NESTED, attributes);
}

std::string textAttribute(uint16_t type, std::string_view text) {
  return attribute(type, std::string(text) + '\0');
}

std::string numberAttribute(uint16_t type, uint32_t number) {
  return attribute(type, bytesOf(htonl(number)));
}

std::string_view findAttribute(std::string_view attributes, uint16_t type) {
  while (attributes.size() >= NLA_HDRLEN) {
    const auto header = link::takeNumber<nlattr>(attributes);
    const size_t size = header.nla_len - NLA_HDRLEN;
    if ((header.nla_type & NLA_TYPE_MASK) == type) return attributes.substr(0, size);
    attributes.remove_prefix(std::min<size_t>(NLA_ALIGN(size), attributes.size()));
  }
  return {};
}

std::string message(uint16_t type, uint16_t flags, std::string_view body) {
  const nlmsghdr header{.nlmsg_len = static_cast<uint32_t>(NLMSG_HDRLEN + body.size()),
                        .nlmsg_type = type,
                        .nlmsg_flags = static_cast<uint16_t>(flags | NLM_F_REQUEST)};
  return bytesOf(header).append(body);
}

std::string netfilterMessage(uint16_t type, uint16_t flags, uint8_t family, uint16_t resource,
                             std::string_view attributes) {
  const nfgenmsg header{family, NFNETLINK_V0, htons(resource)};
  return message(type, flags, bytesOf(header).append(attributes));
}

Fd openNetlink(int protocol) {
  return Fd(checked(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol),
                    "open netlink"));
}

// The kernel does the work within send(), and answers only to complain.
void request(const Fd& netlink, std::string_view messages, std::string_view action) {
  checked(send(netlink.get(), messages.data(), messages.size(), 0), action);
  struct {
    nlmsghdr header;
    nlmsgerr failure;
  } answer{};
  if (recv(netlink.get(), &answer, sizeof answer, 0) > 0 &&
      answer.header.nlmsg_type == NLMSG_ERROR) {
    throwSystemError(action, -answer.failure.error);
  }
}

}  // namespace sandlot::guest::net
