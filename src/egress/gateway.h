#pragma once

#include <unordered_set>

#include "egress/journal.h"
#include "egress/name_book.h"
#include "egress/policy/options.h"
#include "egress/resolvers.h"
#include "egress/throttle.h"
#include "http/tls.h"

namespace sandlot::egress {

class Flow;
class Interceptor;

// What all gateways of a node share.
struct Outside {
  Outside(const Options& options, std::shared_ptr<const Guard> guard,
          std::shared_ptr<Interceptor> interceptor)
      : options(options),
        guard(std::move(guard)),
        interceptor(std::move(interceptor)),
        resolvers(options.resolvers) {}

  Options options;
  std::shared_ptr<const Guard> guard;
  std::shared_ptr<Interceptor> interceptor;
  HostResolvers resolvers;
};

// One sandbox's way out: its policy, its limits and its record. It outlasts the sandbox's VMs.
class Gateway {
 public:
  explicit Gateway(std::shared_ptr<Outside> outside);

  // Never null.
  const std::shared_ptr<const Policy>& policy() const { return policy_; }
  void setPolicy(std::shared_ptr<const Policy> policy);
  // The policy's decision, within what this node can do.
  Decision decide(const Destination& destination) const;
  Decision decideLookup(std::string_view name) const {
    return egress::decideLookup(*policy_, name);
  }

  // Asks about a name that decideLookup() allows, and notes the addresses. `entry` gets the bytes.
  Task<Resolution> lookUp(dns::Query query, Protocol protocol, LogEntry& entry);
  std::vector<std::string> namesOf(const Address& address) const { return names_.namesOf(address); }
  // Connects to an allowed target, through whichever proxies are in force.
  Task<std::shared_ptr<Stream>> dial(Dialer& dialer, Peer target);

  // Why no further flow may begin, if none may.
  std::optional<Decision> whyFull() const;
  void endFlows();

  Interceptor* interceptor() const { return outside_->interceptor.get(); }
  Journal& journal() { return journal_; }
  Throttle& sending() { return sending_; }
  Throttle& receiving() { return receiving_; }

 private:
  friend class Flow;

  Task<Peer> findTenantsProxy(HostAndPort proxy);
  Task<std::shared_ptr<Stream>> reach(Dialer& dialer, Peer peer);
  Task<std::shared_ptr<Stream>> secure(std::shared_ptr<Stream> stream,
                                       std::shared_ptr<const Policy> policy);

  std::shared_ptr<Outside> outside_;
  std::shared_ptr<const Policy> policy_;
  std::unordered_set<Flow*> flows_;
  Journal journal_;
  NameBook names_;
  Throttle sending_;
  Throttle receiving_;
  // What the tenant's proxy is verified with, and the policy that this was made for.
  std::pair<std::shared_ptr<const Policy>, http::TlsContext> proxyTrust_;
  Mutex loadingTrust_;
};

}  // namespace sandlot::egress
