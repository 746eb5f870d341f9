#include "guest/files/change_log.h"

#include <gmock/gmock.h>

namespace sandlot::guest {
namespace {

using Kind = link::FileEventKind;

TEST(ChangeLog, GivesOnlyTheKindsSinceACursor) {
  ChangeLog log(Time(1s));
  log.record("/", {.kind = Kind::Created, .path = "/a"}, Time(2s));
  log.record("/", {.kind = Kind::Created, .path = "/b"}, Time(3s));
  const uint64_t cursor = log.summary().cursor;
  log.record("/", {.kind = Kind::Written, .path = "/a"}, Time(4s));
  const auto files = log.query({.cursor = cursor}).files;
  ASSERT_EQ(files.size(), 1);
  EXPECT_THAT(files[0].kinds, testing::ElementsAre(Kind::Written));
  EXPECT_EQ(log.query({.since = Time(3s)}).files.size(), 2);
}

TEST(ChangeLog, SaysWhenAQueryReachesIntoWhatWasDropped) {
  ChangeLog log(Time(0s));
  for (size_t count = 1; count <= ChangeLog::kMaxPaths + 1; ++count) {
    log.record("/", {.kind = Kind::Created, .path = std::to_string(count)}, Time(1s * count));
  }
  EXPECT_TRUE(log.query({}).overflowed);
  EXPECT_EQ(log.query({}).files.size(), ChangeLog::kMaxPaths);
  EXPECT_FALSE(log.query({.since = Time(2s)}).overflowed);
}

TEST(Globs, MatchANameAPathOrAnAbsolutePath) {
  for (const char* glob : {"*.py", "src/*.py", "**/src/**/*.py", "/app/src/*"}) {
    EXPECT_TRUE(matchesAny({glob}, "/app", "src/main.py")) << glob;
    EXPECT_FALSE(matchesAny({glob}, "/app", "lib/main.js")) << glob;
  }
}

}  // namespace
}  // namespace sandlot::guest
