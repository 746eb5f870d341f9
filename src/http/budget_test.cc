#include "http/budget.h"

#include <gtest/gtest.h>

#include <memory>

namespace sandlot::http {
namespace {

// Null if there is no room.
std::unique_ptr<Holding> hold(Budget& budget, const std::string& owner, size_t bytes) {
  auto holding = std::make_unique<Holding>(budget, 5);
  holding->setOwner(owner);
  return holding->tryRaiseTo(bytes) ? std::move(holding) : nullptr;
}

TEST(Budget, GivesEachOwnerHalfAndAllOfThemTheWhole) {
  Budget budget("tests", 100);
  auto first = hold(budget, "a", 40);
  EXPECT_FALSE(hold(budget, "a", 11));
  EXPECT_TRUE(hold(budget, "a", 10));
  const auto second = hold(budget, "b", 50);
  ASSERT_TRUE(first && second);
  EXPECT_FALSE(hold(budget, "c", 11));
  first.reset();
  EXPECT_TRUE(hold(budget, "c", 50));
}

TEST(Budget, AdmitsWhatIsAloneOrSmall) {
  Budget budget("tests", 100);
  const auto huge = hold(budget, "a", 1000);
  ASSERT_TRUE(huge);
  EXPECT_TRUE(hold(budget, "a", 5));
  EXPECT_FALSE(hold(budget, "b", 6));
}

TEST(Budget, KeepsWhatAHoldingHadWhenItIsRefusedMore) {
  Budget budget("tests", 100);
  const auto first = hold(budget, "a", 20);
  const auto second = hold(budget, "a", 20);
  EXPECT_THROW(second->raiseTo(31), Error);
  EXPECT_EQ(second->bytes(), 20);
  second->setOwner("b");
  EXPECT_TRUE(hold(budget, "a", 30));
  EXPECT_FALSE(hold(budget, "b", 31));
}

}  // namespace
}  // namespace sandlot::http
