#include "control/pools/shares.h"

#include <gmock/gmock.h>

namespace sandlot::control {
namespace {

std::vector<store::Node> activeNodes(size_t count) {
  std::vector<store::Node> nodes;
  for (size_t index = 0; index < count; ++index) {
    nodes.push_back({.id = "node_" + std::to_string(index), .name = "n" + std::to_string(index)});
  }
  return nodes;
}

TEST(PoolShares, AddUpToTheWholeAndAreEven) {
  for (size_t count = 1; count <= 7; ++count) {
    const auto nodes = activeNodes(count);
    for (size_t least = 0; least <= 15; ++least) {
      const node::PoolTarget whole{.id = "pool_a", .least = least, .most = least + 3};
      size_t leastSum = 0;
      size_t mostSum = 0;
      for (const store::Node& node : nodes) {
        const node::PoolTarget share = shareOf(whole, nodes, node.id);
        EXPECT_LE(share.least, std::min(share.most, least / count + 1));
        EXPECT_GE(share.mostWarming, 1U);
        leastSum += share.least;
        mostSum += share.most;
      }
      EXPECT_EQ(leastSum, whole.least);
      EXPECT_EQ(mostSum, whole.most);
    }
  }
}

TEST(PoolShares, GoOnlyToNodesThatTakeSandboxes) {
  auto nodes = activeNodes(4);
  nodes[0].mode = store::NodeMode::Cordoned;
  nodes[1].mode = store::NodeMode::Draining;
  nodes[2].isLost = true;
  const node::PoolTarget whole{.id = "pool_a", .least = 5, .most = 5};
  for (const char* id : {"node_0", "node_1", "node_2", "node_unknown"}) {
    EXPECT_EQ(shareOf(whole, nodes, id).most, 0U);
  }
  EXPECT_EQ(shareOf(whole, nodes, "node_3").least, 5U);
}

TEST(PoolShares, SpreadSmallPools) {
  const auto nodes = activeNodes(4);
  for (const store::Node& node : nodes) {
    size_t held = 0;
    for (int pool = 0; pool < 100; ++pool) {
      held += shareOf({.id = std::to_string(pool), .least = 1, .most = 1}, nodes, node.id).least;
    }
    EXPECT_GT(held, 10U);
  }
}

TEST(PoolStatus, CountsOnlyVmsThatACreateCouldGet) {
  auto nodes = activeNodes(5);
  for (store::Node& node : nodes) node.report.pools = {{.id = "pool_a", .target = 2, .ready = 2}};
  nodes[1].report.pools[0].ready = 1;
  nodes[1].report.pools[0].problem = "no room";
  nodes[2].isLost = true;
  nodes[3].mode = store::NodeMode::Cordoned;
  nodes[4].report.pools[0].releaseDigest = "sha256:older";
  const store::PoolReport status = statusOf({.id = "pool_a", .least = 6, .most = 6}, nodes);
  EXPECT_EQ(status.ready, 3);
  EXPECT_EQ(status.target, 6);
  EXPECT_EQ(status.problem, "on the node n1: no room");
}

TEST(PoolStatus, SaysWhenThereIsNoNode) {
  EXPECT_THAT(statusOf({.least = 1, .most = 1}, {}).problem, testing::HasSubstr("no node"));
}

}  // namespace
}  // namespace sandlot::control
