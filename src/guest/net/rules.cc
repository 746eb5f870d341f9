#include "guest/net/rules.h"

// The kernel's headers need this one first.
// clang-format off
#include <netinet/in.h>
#include <linux/netfilter.h>
// clang-format on
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_queue.h>
#include <linux/netlink.h>
#include <netinet/tcp.h>

#include "guest/net/addresses.h"
#include "guest/net/netlink.h"
#include "guest/net/wiring.h"
#include "link/bytes.h"

namespace sandlot::guest::net {
namespace {

constexpr std::string_view kTable = "sandlot";
constexpr uint16_t kQueueNumber = 0;
constexpr uint32_t kDivertMark = 1;
constexpr uint32_t kHeadersSize = 80;
constexpr uint32_t kQueueLength = 8192;
constexpr int kQueueBuffer = 2 << 20;
constexpr uint32_t kTcpFlagsOffset = 13;

std::string expression(std::string_view name, std::string_view attributes) {
  return nested(NFTA_LIST_ELEM,
                textAttribute(NFTA_EXPR_NAME, name) + nested(NFTA_EXPR_DATA, attributes));
}

std::string constant(uint16_t type, std::string_view bytes) {
  return nested(type, attribute(NFTA_DATA_VALUE, bytes));
}

std::string equals(std::string_view bytes) {
  return expression("cmp", numberAttribute(NFTA_CMP_SREG, NFT_REG_1) +
                               numberAttribute(NFTA_CMP_OP, NFT_CMP_EQ) +
                               constant(NFTA_CMP_DATA, bytes));
}

std::string metaIs(uint32_t key, std::string_view bytes) {
  return expression("meta", numberAttribute(NFTA_META_KEY, key) +
                                numberAttribute(NFTA_META_DREG, NFT_REG_1)) +
         equals(bytes);
}

std::string protocolIs(uint8_t protocol) { return metaIs(NFT_META_L4PROTO, bytesOf(protocol)); }

// tcp flags & (syn | ack) == syn
std::string isSyn() {
  const std::string load = numberAttribute(NFTA_PAYLOAD_DREG, NFT_REG_1) +
                           numberAttribute(NFTA_PAYLOAD_BASE, NFT_PAYLOAD_TRANSPORT_HEADER) +
                           numberAttribute(NFTA_PAYLOAD_OFFSET, kTcpFlagsOffset) +
                           numberAttribute(NFTA_PAYLOAD_LEN, 1);
  const std::string mask = numberAttribute(NFTA_BITWISE_SREG, NFT_REG_1) +
                           numberAttribute(NFTA_BITWISE_DREG, NFT_REG_1) +
                           numberAttribute(NFTA_BITWISE_LEN, 1) +
                           constant(NFTA_BITWISE_MASK, bytesOf<uint8_t>(TH_SYN | TH_ACK)) +
                           constant(NFTA_BITWISE_XOR, bytesOf<uint8_t>(0));
  return protocolIs(IPPROTO_TCP) + expression("payload", load) + expression("bitwise", mask) +
         equals(bytesOf<uint8_t>(TH_SYN));
}

std::string toQueue() {
  return expression("queue", attribute(NFTA_QUEUE_NUM, bytesOf(htons(kQueueNumber))));
}

// tproxy to LOOPBACK:PORT
std::string toAgent(const Family& family) {
  const auto set = [](uint32_t target, std::string_view bytes) {
    return expression("immediate", numberAttribute(NFTA_IMMEDIATE_DREG, target) +
                                       constant(NFTA_IMMEDIATE_DATA, bytes));
  };
  return set(NFT_REG_1, family.loopback) + set(NFT_REG_2, bytesOf(htons(kDivertedPort))) +
         expression("tproxy", numberAttribute(NFTA_TPROXY_FAMILY, family.domain) +
                                  numberAttribute(NFTA_TPROXY_REG_ADDR, NFT_REG_1) +
                                  numberAttribute(NFTA_TPROXY_REG_PORT, NFT_REG_2));
}

// A packet that leaves the queue goes on with the next chain, so there are two.
std::string tableFor(const Family& family) {
  const auto create = [&](uint16_t what, const std::string& attributes) {
    return netfilterMessage(NFNL_SUBSYS_NFTABLES << 8 | what, NLM_F_CREATE | NLM_F_APPEND,
                            family.domain, 0, attributes);
  };
  const auto chain = [&](std::string_view name, uint32_t priority) {
    const std::string hook = numberAttribute(NFTA_HOOK_HOOKNUM, NF_INET_PRE_ROUTING) +
                             numberAttribute(NFTA_HOOK_PRIORITY, priority);
    return create(NFT_MSG_NEWCHAIN, textAttribute(NFTA_CHAIN_TABLE, kTable) +
                                        textAttribute(NFTA_CHAIN_NAME, name) +
                                        nested(NFTA_CHAIN_HOOK, hook));
  };
  const auto rule = [&](std::string_view name, const std::string& expressions) {
    return create(NFT_MSG_NEWRULE, textAttribute(NFTA_RULE_TABLE, kTable) +
                                       textAttribute(NFTA_RULE_CHAIN, name) +
                                       nested(NFTA_RULE_EXPRESSIONS, expressions));
  };
  return create(NFT_MSG_NEWTABLE, textAttribute(NFTA_TABLE_NAME, kTable)) + chain("hold", 0) +
         rule("hold", isSyn() + toQueue()) + chain("divert", 1) +
         rule("divert", metaIs(NFT_META_MARK, bytesOf(kDivertMark)) + toAgent(family)) +
         rule("divert", protocolIs(IPPROTO_UDP) + toAgent(family));
}

std::string queueMessage(uint16_t what, const std::string& attributes) {
  return netfilterMessage(NFNL_SUBSYS_QUEUE << 8 | what, 0, AF_UNSPEC, kQueueNumber, attributes);
}

}  // namespace

void installRules() {
  const auto edge = [](uint16_t type) {
    return netfilterMessage(type, 0, AF_UNSPEC, NFNL_SUBSYS_NFTABLES, {});
  };
  std::string batch = edge(NFNL_MSG_BATCH_BEGIN);
  for (const Family& family : kFamilies) batch += tableFor(family);
  request(openNetlink(NETLINK_NETFILTER), batch + edge(NFNL_MSG_BATCH_END), "install the rules");
}

Fd openQueue() {
  Fd queue = openNetlink(NETLINK_NETFILTER);
  setOption(queue, SOL_SOCKET, SO_RCVBUFFORCE, kQueueBuffer);
  // A SYN that finds no room is sent again.
  setOption(queue, SOL_NETLINK, NETLINK_NO_ENOBUFS, 1);
  const nfqnl_msg_config_cmd command{.command = NFQNL_CFG_CMD_BIND};
  const nfqnl_msg_config_params copy{htonl(kHeadersSize), NFQNL_COPY_PACKET};
  const std::string settings = attribute(NFQA_CFG_CMD, bytesOf(command)) +
                               attribute(NFQA_CFG_PARAMS, bytesOf(copy)) +
                               numberAttribute(NFQA_CFG_QUEUE_MAXLEN, kQueueLength);
  request(queue, queueMessage(NFQNL_MSG_CONFIG, settings), "open the packet queue");
  return queue;
}

std::optional<HeldPacket> takePacket(const Fd& queue) {
  constexpr ssize_t kFront = NLMSG_HDRLEN + sizeof(nfgenmsg);
  std::array<char, 1024> buffer;
  while (true) {
    const ssize_t count = recv(queue.get(), buffer.data(), buffer.size(), 0);
    if (count < kFront) return std::nullopt;
    std::string_view bytes(buffer.data(), count);
    if (link::takeNumber<nlmsghdr>(bytes).nlmsg_type == NLMSG_ERROR) continue;
    bytes.remove_prefix(sizeof(nfgenmsg));
    std::string_view header = findAttribute(bytes, NFQA_PACKET_HDR);
    if (header.size() < sizeof(uint32_t)) continue;
    return HeldPacket{ntohl(link::takeNumber<uint32_t>(header)),
                      std::string(findAttribute(bytes, NFQA_PAYLOAD))};
  }
}

void decide(const Fd& queue, uint32_t packet, Verdict verdict) {
  const nfqnl_msg_verdict_hdr header{htonl(verdict == Verdict::Drop ? NF_DROP : NF_ACCEPT),
                                     htonl(packet)};
  const std::string bytes =
      queueMessage(NFQNL_MSG_VERDICT,
                   attribute(NFQA_VERDICT_HDR, bytesOf(header)) +
                       numberAttribute(NFQA_MARK, verdict == Verdict::Divert ? kDivertMark : 0));
  send(queue.get(), bytes.data(), bytes.size(), 0);
}

}  // namespace sandlot::guest::net
