#pragma once

#include <map>
#include <set>

#include "api/gateway/hop.h"
#include "control/fleet/fleet.h"
#include "http/tls.h"

namespace sandlot::api::gateway {

// A gateway's connections to nodes, and the requests that are on them.
class NodeLinks {
 public:
  NodeLinks(control::Fleet& fleet, std::string_view peerKey);

  // Keeps isLost() up to date, and cuts the requests that wait on nodes that are gone. It never
  // returns.
  Task<> watch();
  // As last heard, a second or two ago or before the database went down.
  bool isLost(const std::string& nodeId) const { return lost_.contains(nodeId); }
  // That of the oldest node that is up. Empty until there has been one.
  const std::string& vmm() const { return vmm_; }

  Task<Outcome> relay(http::Exchange& exchange, std::string url, Envelope envelope);
  void cutStreams();

 private:
  std::shared_ptr<http::Client> clientFor(const std::string& url);
  Task<> review();
  Task<> cutIfGone(store::Node node);

  control::Fleet& fleet_;
  http::TlsContext context_;
  std::map<std::string, std::shared_ptr<http::Client>> clientsByUrl_;
  std::set<Hop*> hops_;
  Signal nodesChanged_;
  std::string vmm_;
  std::set<std::string> lost_;
  std::set<std::string> probed_;  // The nodes that cutIfGone() is waiting for.
};

}  // namespace sandlot::api::gateway
