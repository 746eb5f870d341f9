#include "control/pools/shares.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/crypto.h"

namespace sandlot::control {

node::PoolTarget shareOf(node::PoolTarget whole, std::span<const store::Node> nodes,
                         const std::string& nodeId) {
  // Each pool ranks the nodes in its own order. So small pools do not all land on one node, and few
  // VMs move when a node comes or goes.
  const std::string ownWeight = sha256(whole.id + nodeId);
  size_t takers = 0;
  size_t rank = 0;
  bool isTaker = false;
  for (const store::Node& node : nodes) {
    if (!node.takesSandboxes()) continue;
    ++takers;
    isTaker = isTaker || node.id == nodeId;
    if (sha256(whole.id + node.id) < ownWeight) ++rank;
  }
  const auto part = [&](size_t total) -> size_t {
    return isTaker ? total / takers + (rank < total % takers ? 1 : 0) : 0;
  };
  whole.least = part(whole.least);
  whole.most = part(whole.most);
  whole.refillPerTick = std::max<size_t>(part(whole.refillPerTick), 1);
  whole.mostWarming = std::max<size_t>(part(whole.mostWarming), 1);
  return whole;
}

store::PoolReport statusOf(const node::PoolTarget& whole, std::span<const store::Node> nodes) {
  store::PoolReport sum{.releaseDigest = whole.release.digest};
  for (const store::Node& node : nodes) {
    const auto report = std::ranges::find(node.report.pools, whole.id, &store::PoolReport::id);
    if (node.isLost || report == node.report.pools.end()) continue;
    if (report->releaseDigest != whole.release.digest || report->shape != whole.shape) continue;
    sum.claimed += report->claimed;
    sum.missed += report->missed;
    if (!node.takesSandboxes()) continue;
    sum.target += report->target;
    sum.warming += report->warming;
    sum.ready += report->ready;
    if (sum.problem.empty() && !report->problem.empty() && report->ready < report->target) {
      sum.problem = fmt::format("on the node {}: {}", node.name, report->problem);
    }
  }
  // Reports lag behind a change of the figures.
  sum.target =
      std::clamp(sum.target, static_cast<int64_t>(whole.least), static_cast<int64_t>(whole.most));
  if (whole.least > 0 && std::ranges::none_of(nodes, &store::Node::takesSandboxes)) {
    sum.problem = "no node takes sandboxes; `sandlot admin node list` shows their states";
  }
  return sum;
}

}  // namespace sandlot::control
