#include "control/fleet/placement.h"

#include <algorithm>

namespace sandlot::control {
namespace {

constexpr double kCrowdedShare = 0.25;

bool serves(const store::PoolReport& pool, const Demand& demand) {
  return demand.mayUsePool && pool.ready > 0 && pool.shape == demand.shape &&
         pool.releaseDigest == demand.releaseDigest;
}

// Higher is better.
std::tuple<bool, bool, double> rank(const store::NodeReport& report, const Demand& demand) {
  const double freeShare = static_cast<double>(report.freeMemoryMib - demand.shape.memoryMib) /
                           static_cast<double>(std::max<int64_t>(report.memoryMib, 1));
  const bool hasPooled =
      std::ranges::any_of(report.pools, [&](const auto& pool) { return serves(pool, demand); });
  // A download costs less than crowding the few nodes that have a popular release.
  const bool hasRelease =
      freeShare >= kCrowdedShare && report.releases.contains(demand.releaseDigest);
  return {hasPooled, hasRelease, freeShare};
}

}  // namespace

bool fits(const store::NodeReport& report, const Demand& demand) {
  return (demand.platform.empty() || demand.platform == report.platform) &&
         demand.shape.vcpus <= report.cpus &&
         demand.shape.memoryMib <= std::max<int64_t>(report.freeMemoryMib, 0);
}

Demand demandToRun(const store::Sandbox& sandbox) {
  const bool hasSavedMemory = sandbox.isStowed() && sandbox.state == store::State::Suspended;
  return {.shape = sandbox.shape,
          .releaseDigest = sandbox.templateDigest,
          .platform = hasSavedMemory ? sandbox.archive->platform : ""};
}

Demand demandToHold(const store::Sandbox& sandbox) {
  Demand demand = demandToRun(sandbox);
  if (!sandbox.stateBeforeShutdown && sandbox.state != store::State::Creating) demand.shape = {};
  return demand;
}

std::optional<size_t> bestNode(std::span<const store::Node> nodes, const Demand& demand) {
  std::optional<size_t> best;
  std::tuple<bool, bool, double> bestRank;
  for (size_t index = 0; index < nodes.size(); ++index) {
    const store::Node& node = nodes[index];
    if (!node.takesSandboxes() || !fits(node.report, demand) || demand.refusedBy.contains(node.id))
      continue;
    const auto itsRank = rank(node.report, demand);
    if (best && itsRank <= bestRank) continue;
    best = index;
    bestRank = itsRank;
  }
  return best;
}

void charge(store::Node& node, const Demand& demand) {
  node.report.freeMemoryMib -= demand.shape.memoryMib;
  auto& pools = node.report.pools;
  const auto pool =
      std::ranges::find_if(pools, [&](const auto& each) { return serves(each, demand); });
  if (pool != pools.end()) --pool->ready;
}

}  // namespace sandlot::control
