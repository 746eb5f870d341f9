#include <gtest/gtest.h>

#include "base/ids.h"
#include "base/scratch_folder.h"
#include "control/tenancy/audit_log.h"
#include "control/tenancy/passwords.h"
#include "control/tenancy/rate_limits.h"

namespace sandlot::control {
namespace {

// Empty if it is admitted.
std::string secondsToWait(RateLimits& limits, const std::string& organizationId, Deadline time) {
  try {
    limits.admit(organizationId, 3, time);
    return "";
  } catch (const Error& error) {
    return std::string(error.detail(kRetryAfter));
  }
}

TEST(RateLimits, AMinutesAllowanceMayComeAtOnceAndReturnsEvenly) {
  RateLimits limits;
  for (const Deadline start : {Deadline(1h), Deadline(9h)}) {
    for (int request = 0; request < 3; ++request) EXPECT_EQ(secondsToWait(limits, "a", start), "");
    EXPECT_EQ(secondsToWait(limits, "a", start), "20");
    EXPECT_EQ(secondsToWait(limits, "b", start), "");
    EXPECT_EQ(secondsToWait(limits, "a", start + 15s), "5");
    EXPECT_EQ(secondsToWait(limits, "a", start + 21s), "");
    EXPECT_EQ(secondsToWait(limits, "a", start + 21s), "19");
  }
}

TEST(Passwords, AStoredHashCarriesItsOwnCost) {
  // The first 32 bytes of RFC 7914's second vector.
  const std::string stored =
      "scrypt$1024$8$16$TmFDbA==$/bq+HJ00cgB4VucZDQHp/nxq18vII3gw53N2Y0s3MWI=";
  EXPECT_TRUE(passwordMatches("password", stored));
  EXPECT_FALSE(passwordMatches("Password", stored));
}

Task<> purgeAuditEventsOfTwoAges(store::Database& database) {
  co_await database.write([](store::Transaction& transaction) {
    for (int count = 0; count < 1002; ++count) {
      const Duration age = (count == 0 ? 89 : 91) * 24h;
      store::insertAuditEvent(transaction,
                              {.id = newId("evt_"), .targets = {"x"}, .createdAt = now() - age});
    }
  });
  AuditLog log(database);
  co_await log.purgeExpired();
  const store::AuditFilter all;
  const auto left = co_await log.list(all, "", 10);
  EXPECT_EQ(left.size(), 1U);
  EXPECT_GT(left.at(0).createdAt, now() - 90 * 24h);
}

TEST(AuditLog, KeepsEventsForNinetyDays) {
  const ScratchFolder folder;
  const auto database = store::openSqlite(folder.path() / "audit.db");
  runLoop(purgeAuditEventsOfTwoAges(*database));
}

}  // namespace
}  // namespace sandlot::control
