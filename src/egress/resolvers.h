#pragma once

#include <map>

#include "egress/dns_message.h"
#include "egress/policy/policy.h"
#include "egress/sockets.h"

namespace sandlot::egress {

struct Resolution {
  dns::Answer answer;
  std::string bytes;  // For the one who asked.
};

// Asks each server in turn. Only the question leaves: the query is written anew. Throws if none
// answers.
Task<Resolution> askResolvers(std::vector<Peer> servers, dns::Query query, Protocol protocol);

// The name servers in a resolv.conf.
std::vector<Peer> parseResolvConf(std::string_view text);

// What this machine knows about names.
class HostResolvers {
 public:
  // With none, those of /etc/resolv.conf, as it was a few seconds ago at most.
  explicit HostResolvers(const std::vector<HostAndPort>& configured);

  Task<std::vector<Peer>> servers();
  // As the host's own programs would find them. Only for names that the operator chose.
  Task<std::vector<Address>> addressesOf(std::string name);

 private:
  struct Found {
    std::vector<Address> addresses;
    Deadline staleAt;
  };

  std::vector<Peer> servers_;
  Deadline staleAt_;
  Mutex reading_;
  std::map<std::string, Found> found_;
  Mutex finding_;
};

}  // namespace sandlot::egress
