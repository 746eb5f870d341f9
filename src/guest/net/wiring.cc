#include "guest/net/wiring.h"

#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sched.h>
#include <sys/mount.h>

#include <climits>

#include "base/defer.h"
#include "base/files.h"
#include "guest/net/addresses.h"
#include "guest/net/netlink.h"
#include "guest/net/rules.h"

namespace sandlot::guest::net {
namespace {

constexpr const char* kOwnNamespace = "/proc/thread-self/ns/net";
constexpr const char* kInterface = "eth0";
constexpr uint32_t kMtu = 65520;
// Both ends have it, so that neither needs ARP.
constexpr std::string_view kHardwareAddress{"\x02\x53\x4C\0\0\1", 6};
constexpr uint16_t kCreate = NLM_F_CREATE | NLM_F_EXCL;
constexpr int kStreamBuffer = 256 << 10;
constexpr int kDatagramBuffer = 1 << 20;

void makePair(const Fd& netlink, const Fd& otherNamespace) {
  const std::string end = bytesOf(ifinfomsg{}) + textAttribute(IFLA_IFNAME, kInterface) +
                          attribute(IFLA_MTU, bytesOf(kMtu)) +
                          attribute(IFLA_ADDRESS, kHardwareAddress);
  const std::string peer = end + attribute(IFLA_NET_NS_FD, bytesOf(otherNamespace.get()));
  const std::string kind = textAttribute(IFLA_INFO_KIND, "veth") +
                           nested(IFLA_INFO_DATA, attribute(VETH_INFO_PEER, peer));
  request(netlink, message(RTM_NEWLINK, kCreate, end + nested(IFLA_LINKINFO, kind)),
          "make the network interface");
}

// Returns its index.
int raiseInterface(const Fd& netlink, const std::string& name) {
  // Without a link-local address, nothing wakes an idle guest to look for routers.
  writeFile("/proc/sys/net/ipv6/conf/" + name + "/addr_gen_mode", "1");
  const ifinfomsg change{.ifi_index = static_cast<int>(if_nametoindex(name.c_str())),
                         .ifi_flags = IFF_UP | IFF_NOARP,
                         .ifi_change = IFF_UP | IFF_NOARP};
  request(netlink, message(RTM_NEWLINK, 0, bytesOf(change)), "bring up " + name);
  return change.ifi_index;
}

void addRoute(const Fd& netlink, rtmsg route, int interface, const std::string& attributes) {
  route.rtm_protocol = RTPROT_BOOT;
  const std::string body = bytesOf(route) + attribute(RTA_OIF, bytesOf(interface)) + attributes;
  request(netlink, message(RTM_NEWROUTE, kCreate, body), "add a route");
}

rtmsg defaultRoute(const Family& family) {
  return {.rtm_family = family.domain, .rtm_table = RT_TABLE_MAIN, .rtm_type = RTN_UNICAST};
}

void wireGuestsEnd() {
  const Fd netlink = openNetlink(NETLINK_ROUTE);
  const int interface = raiseInterface(netlink, kInterface);
  for (const Family& family : kFamilies) {
    const ifaddrmsg address{family.domain, family.prefix, IFA_F_NODAD, RT_SCOPE_UNIVERSE,
                            static_cast<uint32_t>(interface)};
    request(netlink,
            message(RTM_NEWADDR, kCreate, bytesOf(address) + attribute(IFA_LOCAL, family.guest)),
            "add an address");
    addRoute(netlink, defaultRoute(family), interface, attribute(RTA_GATEWAY, family.gateway));
  }
}

void wireAgentsEnd(const Fd& netlink) {
  const int loopback = raiseInterface(netlink, "lo");
  const int interface = raiseInterface(netlink, kInterface);
  for (const Family& family : kFamilies) {
    const rtmsg inward{.rtm_family = family.domain,
                       .rtm_table = RT_TABLE_LOCAL,
                       .rtm_scope = RT_SCOPE_HOST,
                       .rtm_type = RTN_LOCAL};
    addRoute(netlink, inward, loopback, {});
    addRoute(netlink, defaultRoute(family), interface, {});
    // Only what arrives is local. Answers go back to any source, be it a container's.
    const std::string rule = bytesOf(
        fib_rule_hdr{.family = family.domain, .table = RT_TABLE_LOCAL, .action = FR_ACT_TO_TBL});
    request(netlink, message(RTM_DELRULE, 0, rule), "remove a routing rule");
    const std::string first = attribute(FRA_PRIORITY, bytesOf(uint32_t{0}));
    const std::string arriving = rule + first + textAttribute(FRA_IIFNAME, kInterface);
    request(netlink, message(RTM_NEWRULE, kCreate, arriving), "add a routing rule");
  }
  // Every address is local here, and would seem to answer.
  writeFile("/proc/sys/net/ipv4/icmp_echo_ignore_all", "1");
  writeFile("/proc/sys/net/ipv6/icmp/echo_ignore_all", "1");
}

Fd transparentSocket(const Family& family, int type, int protocol) {
  Fd made(checked(socket(family.domain, type | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol),
                  "make a socket"));
  setOption(made, family.level, family.transparent, 1);
  return made;
}

Fd divertedSocket(const Family& family, int type) {
  Fd made = transparentSocket(family, type, 0);
  SocketAddress address(family.loopback, kDivertedPort);
  checked(bind(made.get(), address.get(), address.size), "bind a socket");
  return made;
}

// Connections inherit these options.
Fd makeListener(const Family& family) {
  Fd listener = divertedSocket(family, SOCK_STREAM);
  setOption(listener, SOL_SOCKET, SO_RCVBUFFORCE, kStreamBuffer);
  setOption(listener, SOL_SOCKET, SO_SNDBUFFORCE, kStreamBuffer);
  setOption(listener, IPPROTO_TCP, TCP_NODELAY, 1);
  // Only a probe tells a program that has closed its socket from one that still listens.
  setOption(listener, SOL_SOCKET, SO_KEEPALIVE, 1);
  setOption(listener, IPPROTO_TCP, TCP_KEEPIDLE, 75);
  checked(listen(listener.get(), SOMAXCONN), "listen");
  return listener;
}

Sockets makeSockets() {
  Sockets sockets{.queue = openQueue()};
  for (size_t index = 0; index < kFamilies.size(); ++index) {
    const Family& family = kFamilies[index];
    sockets.listeners[index] = makeListener(family);
    const Fd& receiver = sockets.receivers[index] = divertedSocket(family, SOCK_DGRAM);
    setOption(receiver, family.level, family.originalDestination, 1);
    setOption(receiver, SOL_SOCKET, SO_RCVBUFFORCE, kDatagramBuffer);
    const Fd& sender = sockets.senders[index] = transparentSocket(family, SOCK_RAW, IPPROTO_UDP);
    setOption(sender, SOL_SOCKET, SO_RCVBUF, 0);  // It is never read.
    if (family.domain == AF_INET6) {
      setOption(sender, SOL_IPV6, IPV6_CHECKSUM, offsetof(udphdr, check));
    }
  }
  return sockets;
}

// For looking inside, with nsenter.
void publishNamespace() {
  const fs::path path = "/run/sandlot/net";
  fs::create_directories(path.parent_path());
  writeFile(path, "");
  checked(mount(kOwnNamespace, path.c_str(), nullptr, MS_BIND, nullptr), "name the namespace");
}

Sockets makeAgentsEnd() {
  const Fd home = openFile(kOwnNamespace);
  checked(unshare(CLONE_NEWNET), "make a network namespace");
  const Defer goHome([&] { setns(home.get(), CLONE_NEWNET); });
  publishNamespace();
  const Fd netlink = openNetlink(NETLINK_ROUTE);
  makePair(netlink, home);
  wireAgentsEnd(netlink);
  installRules();
  return makeSockets();
}

}  // namespace

Sockets wire() {
  Sockets sockets = makeAgentsEnd();
  wireGuestsEnd();
  return sockets;
}

void setOption(const Fd& socket, int level, int name, int value) {
  checked(setsockopt(socket.get(), level, name, &value, sizeof value), "set a socket option");
}

}  // namespace sandlot::guest::net
