#include "store/api_keys.h"
#include "store/audit_events.h"
#include "store/sandbox_ids.h"
#include "store/test_support.h"

namespace sandlot::store {
namespace {

TEST_P(Records, OrganizationsAndUsers) {
  check([](Transaction& tx) {
    Organization other{.id = "org_2", .name = "first"};
    EXPECT_THAT([&] { saveOrganization(tx, other); }, failsWith(Code::Conflict));
    other.name = "second";
    saveOrganization(tx, other);
    other.quota.vcpus = 4;
    saveOrganization(tx, other);
    EXPECT_EQ(findOrganization(tx, "org_2")->quota.vcpus, 4);
    EXPECT_EQ(findManagingOrganization(tx)->id, kOrg);
    EXPECT_THAT(possessionsOf(tx, kOrg), testing::ElementsAre("sandboxes"));
    EXPECT_EQ(undeletedSandboxIds(tx, "", 10), Ids{"sbx_a"});

    saveUser(tx, {"usr_1", kOrg, "a@example.com", Role::OrganizationAdmin});
    saveUser(tx, {"usr_2", "org_2", "a@example.com", Role::Member, at(0), "hash"});
    EXPECT_EQ(findUserForLogin(tx, "a@example.com", "second")->id, "usr_2");
    EXPECT_FALSE(findUserForLogin(tx, "a@example.com", kOrg));
    EXPECT_EQ(idsOf(listAdministrators(tx, kOrg, 10)), Ids{"usr_1"});
    deleteUser(tx, "usr_1");
    EXPECT_EQ(idsOf(listUsers(tx, kOrg, "", 10)), Ids());
    deleteOrganization(tx, "org_2");
    EXPECT_EQ(idsOf(listOrganizations(tx, "", 10)), Ids{kOrg});
  });
}

TEST_P(Records, KeysAndLogins) {
  check([](Transaction& tx) {
    saveUser(tx, {"usr_1", kOrg, "a@example.com"});
    insertApiKey(tx, {.id = "key_1",
                      .organizationId = kOrg,
                      .secretHash = "one",
                      .kind = KeyKind::Master,
                      .scopes = std::set{Scope::ReadAdmin}});
    insertApiKey(tx, {.id = "key_2",
                      .organizationId = kOrg,
                      .userId = "usr_1",
                      .secretHash = "two",
                      .kind = KeyKind::Login,
                      .expiresAt = at(1)});
    EXPECT_EQ(findApiKeyByHash(tx, "one")->scopes, std::set{Scope::ReadAdmin});
    EXPECT_EQ(idsOf(listApiKeys(tx, kOrg, "", 10)), Ids{"key_1"});
    revokeLogins(tx, "usr_1", "");
    EXPECT_TRUE(findApiKey(tx, "key_2")->revokedAt);
    EXPECT_FALSE(findApiKey(tx, "key_1")->revokedAt);
    revokeMasterKey(tx, kOrg);
    EXPECT_TRUE(findApiKey(tx, "key_1")->revokedAt);

    saveLoginAttempts(tx, "account", {"::1", 1, now() + 1h});
    saveLoginAttempts(tx, "account", {"::1", 2, now() + 1h});
    purgeExpiredLogins(tx);
    EXPECT_FALSE(findApiKey(tx, "key_2"));
    EXPECT_EQ(findLoginAttempts(tx, "account").at(0).count, 2);
    deleteLoginAttempts(tx, "account", "::1");
    EXPECT_TRUE(findLoginAttempts(tx, "account").empty());
  });
}

TEST_P(Records, AuditEvents) {
  check([](Transaction& tx) {
    const AuditEvent failed{.id = "aud_2",
                            .organizationId = kOrg,
                            .targets = {"sbx_a"},
                            .status = 404,
                            .createdAt = at(5)};
    insertAuditEvent(tx, {.id = "aud_1", .organizationId = kOrg, .status = 200});
    insertAuditEvent(tx, failed);
    insertAuditEvent(tx, failed);
    EXPECT_EQ(idsOf(listAuditEvents(tx, {.organizationId = kOrg}, "aud_2", 10)), Ids{"aud_1"});
    const AuditFilter narrow{.target = "sbx_a", .failed = true, .since = at(5), .until = at(6)};
    EXPECT_EQ(idsOf(listAuditEvents(tx, narrow, "", 10)), Ids{"aud_2"});
    EXPECT_EQ(purgeAuditEvents(tx, at(5), 10), 1);
  });
}

}  // namespace
}  // namespace sandlot::store
