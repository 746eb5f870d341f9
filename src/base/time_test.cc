#include "base/time.h"

#include <gtest/gtest.h>

namespace sandlot {
namespace {

TEST(Time, ParsesDurations) {
  EXPECT_EQ(parseDuration("30s"), 30s);
  EXPECT_EQ(parseDuration("1.5m"), 90s);
  EXPECT_EQ(parseDuration("2d"), 48h);
  EXPECT_EQ(after(parseDuration("999999999d").value()), kNever);
  for (const char* bad : {"", "5", "0s", "-1s", "1e3s", ".5s", "1.s", "5ms", "1234567890s"}) {
    EXPECT_FALSE(parseDuration(bad)) << bad;
  }
}

TEST(Time, ReadsAndWritesRfc3339) {
  EXPECT_EQ(formatTime(parseTime("2024-02-29T23:30:00.25+02:00").value()),
            "2024-02-29T21:30:00.250000Z");
  const Time time = now();
  EXPECT_EQ(parseTime(formatTime(time)), time);
  EXPECT_FALSE(parseTime("2024-02-29T23:30:00"));
}

}  // namespace
}  // namespace sandlot
