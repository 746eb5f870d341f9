#include "api/range.h"

#include <gtest/gtest.h>

namespace sandlot::api {
namespace {

TEST(Range, IsClippedToTheFile) {
  EXPECT_EQ(parseRange("bytes=2-4", 10), (ByteRange{2, 3}));
  EXPECT_EQ(parseRange("bytes=2-", 10), (ByteRange{2, 8}));
  EXPECT_EQ(parseRange("bytes=0-18446744073709551615", 10), (ByteRange{0, 10}));
  EXPECT_EQ(parseRange("bytes=-3", 10), (ByteRange{7, 3}));
  EXPECT_EQ(parseRange("bytes=-30", 10), (ByteRange{0, 10}));
  EXPECT_EQ(parseRange("bytes=10-", 10), (ByteRange{10, 0}));
  for (const auto* other : {"", "bytes=-", "bytes=4-2", "bytes=0-1,3-4", "bytes=1-x", "rows=0-1"}) {
    EXPECT_EQ(parseRange(other, 10), std::nullopt) << other;
  }
}

}  // namespace
}  // namespace sandlot::api
