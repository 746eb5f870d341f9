#include "api/gateway/node_links.h"

#include <algorithm>

#include "base/defer.h"
#include "base/log.h"
#include "http/peers.h"

namespace sandlot::api::gateway {
namespace {

constexpr size_t kKeptConnectionsPerNode = 64;
// Nothing announces that a lease has run out.
constexpr Duration kReviewInterval = 1s;

Task<> probe(std::shared_ptr<http::Client> node) {
  const auto stream = co_await node->dial();
  stream->close();
}

}  // namespace

NodeLinks::NodeLinks(control::Fleet& fleet, std::string_view peerKey)
    : fleet_(fleet), context_(http::peerContext(peerKey)) {}

Task<> NodeLinks::watch() {
  fleet_.onChanged([this] { nodesChanged_.notify(); });
  while (true) {
    const auto failure = co_await attempt(review());
    if (failure) log::debug("cannot read which nodes are up: {}", failure->what());
    co_await nodesChanged_.wait(after(kReviewInterval));
  }
}

Task<> NodeLinks::review() {
  const auto nodes = co_await fleet_.nodes();
  std::set<std::string_view> liveUrls;
  lost_.clear();
  for (const store::Node& node : *nodes) {
    if (node.isLost || node.mode == store::NodeMode::Terminated) {
      lost_.insert(node.id);
      const bool isAwaited = std::ranges::count(hops_, node.id, &Hop::nodeId) > 0;
      if (isAwaited && probed_.insert(node.id).second) spawn(cutIfGone(node));
    } else {
      if (liveUrls.empty()) vmm_ = node.report.vmm;
      liveUrls.insert(node.url);
    }
  }
  std::erase_if(clientsByUrl_, [&](const auto& entry) { return !liveUrls.contains(entry.first); });
}

// Keep-alive probes miss a dead peer while there is data that it has not acknowledged. A lost lease
// alone is no reason to cut, since it may be the database that was away.
Task<> NodeLinks::cutIfGone(store::Node node) {
  const Defer done([&] { probed_.erase(node.id); });
  if (node.mode != store::NodeMode::Terminated) {
    const auto failure = co_await attempt(probe(clientFor(node.url)));
    if (!failure) co_return;
  }
  for (Hop* hop : hops_) {
    if (hop->nodeId() == node.id) hop->cut();
  }
}

Task<Outcome> NodeLinks::relay(http::Exchange& exchange, std::string url, Envelope envelope) {
  Hop hop(exchange, std::move(envelope));
  hops_.insert(&hop);
  const Defer done([&] { hops_.erase(&hop); });
  const Outcome outcome = co_await hop.run(clientFor(url));
  // Its other kept connections are likely dead too.
  if (outcome != Outcome::Answered && outcome != Outcome::Bounced) clientsByUrl_.erase(url);
  co_return outcome;
}

void NodeLinks::cutStreams() {
  for (Hop* hop : hops_) {
    if (hop->isStream()) hop->cut();
  }
}

std::shared_ptr<http::Client> NodeLinks::clientFor(const std::string& url) {
  if (const auto known = clientsByUrl_.find(url); known != clientsByUrl_.end())
    return known->second;
  const http::Url origin = http::Url::parse(url);
  const auto dial = [endpoint = origin.endpoint, context = context_] {
    return http::connectToPeer(endpoint, context, kNodePatience);
  };
  return clientsByUrl_[url] =
             std::make_shared<http::Client>(dial, origin.authority, kKeptConnectionsPerNode);
}

}  // namespace sandlot::api::gateway
