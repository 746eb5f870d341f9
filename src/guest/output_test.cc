#include "guest/output.h"

#include <gtest/gtest.h>

namespace sandlot::guest {
namespace {

class OutputTest : public testing::Test {
 protected:
  void writeMebibytes(int count) {
    const auto mebibyte = link::SharedBytes::of(std::string(1 << 20, 'x'));
    while (count-- > 0) output.append(link::OutputKind::Stdout, mebibyte);
  }

  size_t total = 0;
  Output output{total, [] {}};
  Output::Reader first{"first", [] {}};
  Output::Reader second{"second", [] {}};
};

TEST_F(OutputTest, KeepsOnlyTheLatestWithNobodyReading) {
  writeMebibytes(10);
  EXPECT_EQ(output.first(), 8);
  EXPECT_EQ(output.unacknowledged(), 0);
  EXPECT_EQ(total, output.cost());
}

TEST_F(OutputTest, DropsNothingThatTheFirstReaderHasNotAcknowledged) {
  output.reserve();
  writeMebibytes(5);
  output.attach(first, 0);
  output.attach(second, 0);
  output.acknowledge(second, 5);
  output.acknowledge(first, 2);
  output.shrinkTo(0);
  EXPECT_EQ(output.first(), 3);
}

TEST_F(OutputTest, KeepsTheHoldForAReaderThatIsAway) {
  output.attach(first, 0);
  writeMebibytes(2);
  output.detach(first);
  output.attach(second, 2);
  EXPECT_EQ(output.unacknowledged(), output.cost());
  EXPECT_EQ(output.attach(first, std::nullopt), 0);
  output.acknowledge(first, 2);
  EXPECT_EQ(output.unacknowledged(), 0);
}

TEST_F(OutputTest, GivesTheHoldOfAReaderThatIsAwayToOneThatCarriesOn) {
  output.attach(first, 0);
  writeMebibytes(2);
  output.acknowledge(first, 1);
  output.detach(first);
  EXPECT_EQ(output.attach(second, std::nullopt), 1);
  output.acknowledge(second, 2);
  EXPECT_EQ(output.unacknowledged(), 0);
}

TEST_F(OutputTest, PassesAReleasedHoldOn) {
  output.attach(first, 0);
  writeMebibytes(2);
  output.attach(second, 1);
  output.detach(first);
  output.release("first", 0);
  output.shrinkTo(0);
  EXPECT_EQ(output.first(), 2);
}

TEST_F(OutputTest, KeepsTheHoldOfAReaderWhoseNamesakeReleasesLate) {
  output.attach(first, 0);
  writeMebibytes(1);
  output.release("first", 0);
  EXPECT_EQ(output.unacknowledged(), output.cost());
}

TEST_F(OutputTest, LetsAReaderThatNeverAttachedReleaseAReservation) {
  output.reserve();
  writeMebibytes(1);
  output.release("first", 0);
  EXPECT_EQ(output.unacknowledged(), 0);
}

TEST_F(OutputTest, DropsWhatItsOnlyReaderWasGivenOnceItHasEnded) {
  output.expectOneReading();
  output.attach(first, std::nullopt);
  writeMebibytes(3);
  output.end({});
  output.detach(first);
  output.release(first.id, 2);
  EXPECT_EQ(output.first(), 3);
  EXPECT_EQ(output.attach(second, std::nullopt), 2);
}

TEST_F(OutputTest, KeepsWhatASecondReaderMayComeBackFor) {
  output.expectOneReading();
  output.attach(first, std::nullopt);
  output.attach(second, std::nullopt);
  writeMebibytes(3);
  output.end({});
  output.detach(second);
  output.detach(first);
  output.release(first.id, 3);
  EXPECT_EQ(output.first(), 1);
}

TEST_F(OutputTest, RemembersWhereTheLastReaderLeftOff) {
  output.attach(first, 0);
  writeMebibytes(3);
  output.detach(first);
  output.release("first", 2);
  EXPECT_EQ(output.attach(second, std::nullopt), 2);
}

}  // namespace
}  // namespace sandlot::guest
