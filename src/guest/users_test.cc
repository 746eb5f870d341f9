#include "guest/users.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace sandlot::guest {
namespace {

const Accounts kAccounts("broken\nann:x:1000:100::/home/ann:/bin/sh\r\nanne:x:1001:100:::",
                         "users:x:100:\nsudo:x:27:bob,ann\nother:x:28:anne\n");

TEST(Accounts, FindsAUserAndItsGroupsByNameOrNumber) {
  for (const char* name : {"ann", "1000"}) {
    const User user = kAccounts.find(name);
    EXPECT_EQ(user.name, "ann");
    EXPECT_EQ(user.home, "/home/ann");
    EXPECT_THAT(user.groups, testing::ElementsAre(100, 27));
  }
  EXPECT_THAT(kAccounts.find("ann:other").groups, testing::ElementsAre(28));
}

TEST(Accounts, NeedsNoEntryForRootOrANumber) {
  EXPECT_EQ(kAccounts.find("").uid, 0);
  EXPECT_EQ(kAccounts.find("7:8").uid, 7);
  EXPECT_EQ(kAccounts.find("7:8").gid, 8);
  EXPECT_EQ(kAccounts.userName(7), "7");
}

TEST(Accounts, RefusesUnknownNamesAndTheIdThatWouldLeaveRoot) {
  for (const char* name : {"an", "broken", "ann:none", "4294967295", "ann:4294967295", "-1"}) {
    EXPECT_THROW(kAccounts.find(name), Error) << name;
  }
}

TEST(ResolvePath, BeginsAtTheHome) {
  const User user = kAccounts.find("ann");
  EXPECT_EQ(resolvePath("~", user), "/home/ann");
  EXPECT_EQ(resolvePath("~/a", user), "/home/ann/a");
  EXPECT_EQ(resolvePath("~a", user), "/home/ann/~a");
  EXPECT_EQ(resolvePath("/a", user), "/a");
}

}  // namespace
}  // namespace sandlot::guest
