#include "control/fleet/placement.h"

#include <gtest/gtest.h>

namespace sandlot::control {
namespace {

constexpr vmm::Shape kSmall{1, 512, 1024};

store::Node nodeWith(std::string id, int64_t freeMib) {
  return {.id = std::move(id),
          .report = {.platform = "qemu", .cpus = 2, .memoryMib = 8192, .freeMemoryMib = freeMib}};
}

TEST(Placement, PrefersAPooledVmThenTheReleaseThenRoom) {
  std::vector nodes{nodeWith("roomy", 8192), nodeWith("cached", 4096), nodeWith("pooled", 1024)};
  nodes[1].report.releases = {"sha256:a"};
  nodes[2].report.pools = {{.releaseDigest = "sha256:a", .shape = kSmall, .ready = 1}};
  const Demand demand{.shape = kSmall, .releaseDigest = "sha256:a", .mayUsePool = true};
  EXPECT_EQ(bestNode(nodes, demand), 2);
  charge(nodes[2], demand);
  EXPECT_EQ(bestNode(nodes, demand), 1);
  nodes[1].report.freeMemoryMib = 1024;
  EXPECT_EQ(bestNode(nodes, demand), 0);
}

TEST(Placement, LeavesOutNodesThatCannotOrWillNot) {
  std::vector nodes(7, nodeWith("a", 8192));
  nodes[0].isLost = true;
  nodes[1].mode = store::NodeMode::Cordoned;
  nodes[2].report.isStopping = true;
  nodes[3].report.platform = "firecracker";
  nodes[4].report.freeMemoryMib = 511;
  nodes[5].report.cpus = 0;
  nodes[6].id = "refused";
  const Demand demand{.shape = kSmall, .platform = "qemu", .refusedBy = {"refused"}};
  EXPECT_EQ(bestNode(nodes, demand), std::nullopt);
  nodes.push_back(nodeWith("last", 512));
  EXPECT_EQ(bestNode(nodes, demand), 7);
}

TEST(Placement, SpreadsABurstBetweenTwoReports) {
  std::vector nodes{nodeWith("a", 8192), nodeWith("b", 8192)};
  const Demand demand{.shape = kSmall};
  for (int count = 0; count < 10; ++count) charge(nodes[bestNode(nodes, demand).value()], demand);
  EXPECT_EQ(nodes[0].report.freeMemoryMib, 8192 - 5 * 512);
  EXPECT_EQ(nodes[1].report.freeMemoryMib, 8192 - 5 * 512);
}

}  // namespace
}  // namespace sandlot::control
