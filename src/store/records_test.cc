#include "store/builds.h"
#include "store/census.h"
#include "store/idempotency.h"
#include "store/nodes.h"
#include "store/operations.h"
#include "store/placements.h"
#include "store/ports.h"
#include "store/releases.h"
#include "store/secrets.h"
#include "store/sessions.h"
#include "store/snapshots.h"
#include "store/test_support.h"
#include "store/warm_pools.h"

namespace sandlot::store {
namespace {

using namespace std::string_literals;

INSTANTIATE_TEST_SUITE_P(On, Records, testing::Values("sqlite", "postgres"), nameOfKind);

TEST_P(Records, Sandboxes) {
  check([](Transaction& tx) {
    Sandbox second = sandboxWith("sbx_b");
    second.name = "Na\0me"s;
    second.state = State::Paused;
    second.metadata = {{"text", "a\0b"s}, {"number", 7}};
    second.startedAt = second.updatedAt = at(5);
    saveSandbox(tx, second);
    EXPECT_EQ(findSandbox(tx, "sbx_b")->name, second.name);
    EXPECT_EQ(findSandbox(tx, "sbx_b")->metadata, second.metadata);
    EXPECT_FALSE(findSandbox(tx, "sbx_b\0"s));

    const auto list = [&](const SandboxFilter& filter, const std::string& after = "") {
      return idsOf(listSandboxes(tx, kOrg, filter, after, 10));
    };
    EXPECT_EQ(list({}), (Ids{"sbx_b", "sbx_a"}));
    EXPECT_EQ(list({}, "sbx_b"), Ids{"sbx_a"});
    EXPECT_EQ(list({.states = {State::Running}, .templateName = "base"}), Ids{"sbx_a"});
    EXPECT_EQ(list({.name = second.name, .startedSince = at(5)}), Ids{"sbx_b"});
    EXPECT_EQ(list({.metadata = {{"text", "a\0b"s}, {"number", "7"}}}), Ids{"sbx_b"});
    EXPECT_EQ(list({.metadata = {{"text", "a"}}}), Ids());
    const StartOrder later{.ascending = true, .after = {{at(0), "sbx_a"}}, .limit = 10};
    EXPECT_EQ(idsOf(listSandboxes(tx, kOrg, {}, later)), Ids{"sbx_b"});
    EXPECT_EQ(countSandboxesByState(tx).at(State::Paused), 1);

    second.state = State::Deleted;
    saveSandbox(tx, second);
    EXPECT_EQ(idsOf(undeletedSandboxes(tx)), Ids{"sbx_a"});
    purgeDeletedSandboxes(tx, at(6));
    EXPECT_FALSE(findSandbox(tx, "sbx_b"));
  });
}

TEST_P(Records, AMoveFencesTheEarlierOwner) {
  check([](Transaction& tx) {
    const Sandbox before = findSandbox(tx, "sbx_a").value();
    moveSandbox(tx, before, "node_1");
    EXPECT_THAT([&] { saveSandbox(tx, before); }, failsWith(Code::ServiceUnavailable));
    EXPECT_THAT([&] { requireEpoch(tx, before); }, failsWith(Code::ServiceUnavailable));
    EXPECT_EQ(idsOf(movableSandboxesOn(tx, "node_1", "", 10)), Ids{"sbx_a"});
    EXPECT_EQ(idsOf(claimSandboxes(tx, "node_1")), Ids{"sbx_a"});
    EXPECT_EQ(idsOf(claimSandboxes(tx, "node_1")), Ids());
    EXPECT_EQ(idsOf(movableSandboxesOn(tx, "node_1", "", 10)), Ids());
    EXPECT_EQ(idsOf(sandboxesOn(tx, "node_1")), Ids{"sbx_a"});
    EXPECT_EQ(countSandboxesOn(tx, "node_1"), 1);
  });
}

TEST_P(Records, Nodes) {
  check([](Transaction& tx) {
    const Node node{.id = "node_1", .name = "host", .report = {.memoryMib = 512, .pools = {{"p"}}}};
    EXPECT_EQ(renewNode(tx, node, 1h).report, node.report);
    setNodeMode(tx, node.id, NodeMode::Cordoned, "operator");
    EXPECT_EQ(renewNode(tx, node, 1h).mode, NodeMode::Cordoned);
    EXPECT_FALSE(findNode(tx, "host")->isLost);
    EXPECT_TRUE(renewNode(tx, node, -2h).isLost);
    purgeNodes(tx, 3h);
    EXPECT_EQ(idsOf(listNodes(tx)), Ids{"node_1"});
    purgeNodes(tx, 1h);
    EXPECT_EQ(idsOf(listNodes(tx)), Ids());
  });
}

TEST_P(Records, Operations) {
  check([](Transaction& tx) {
    Operation operation{.id = "op_1", .organizationId = kOrg, .sandboxId = "sbx_a"};
    saveOperation(tx, operation);
    EXPECT_EQ(idsOf(unfinishedOperations(tx)), Ids{"op_1"});
    EXPECT_EQ(idsOf(unfinishedOperationsOf(tx, "sbx_a")), Ids{"op_1"});
    EXPECT_EQ(idsOf(unfinishedOperationsOn(tx, "")), Ids{"op_1"});
    EXPECT_EQ(countUnfinishedOperations(tx), 1);
    operation.completedAt = at(5);
    operation.error = Error(Code::Conflict, "why");
    saveOperation(tx, operation);
    EXPECT_STREQ(findOperation(tx, "op_1")->error->what(), "why");
    EXPECT_EQ(idsOf(endedOperations(tx, "sbx_a", at(5), 10)), Ids{"op_1"});
    purgeOperations(tx, at(6));
    EXPECT_FALSE(findOperation(tx, "op_1"));
  });
}

TEST_P(Records, IdempotencyKeys) {
  check([](Transaction& tx) {
    EXPECT_EQ(claimKey(tx, kOrg, {"POST /", "key", "same"}, "first"), std::nullopt);
    deleteExpiredKeys(tx);
    EXPECT_EQ(claimKey(tx, kOrg, {"POST /", "key", "same"}, "second"), "first");
    const IdempotencyKey reused{"POST /", "key", "other"};
    EXPECT_THAT([&] { claimKey(tx, kOrg, reused, "third"); }, failsWith(Code::IdempotencyConflict));
  });
}

TEST_P(Records, Sessions) {
  check([](Transaction& tx) {
    Session first{.id = "term_1",
                  .organizationId = kOrg,
                  .sandboxId = "sbx_a",
                  .kind = SessionKind::Terminal,
                  .request = {{"command", "sh"}},
                  .tokenHash = "one"};
    insertSession(tx, first);
    insertSession(tx, {.id = "proc_2",
                       .organizationId = kOrg,
                       .sandboxId = "sbx_a",
                       .tokenHash = "two",
                       .expiresAt = at(9)});
    first.startedAt = at(1);
    updateSession(tx, first);
    EXPECT_EQ(findSessionByToken(tx, "one")->startedAt, at(1));
    EXPECT_EQ(findSession(tx, "term_1")->request, first.request);
    EXPECT_EQ(idsOf(listSessions(tx, "sbx_a", std::nullopt, "", 10)), (Ids{"proc_2", "term_1"}));
    EXPECT_EQ(idsOf(listSessions(tx, "sbx_a", SessionKind::Terminal, "proc_2", 10)), Ids{"term_1"});
    purgeSessions(tx, at(5));
    EXPECT_FALSE(findSession(tx, "term_1"));
    deleteSessions(tx, "sbx_a");
    EXPECT_FALSE(findSession(tx, "proc_2"));
  });
}

TEST_P(Records, Ports) {
  check([](Transaction& tx) {
    saveExposure(tx, {.sandboxId = "sbx_a", .port = 65535});
    saveExposure(tx, {.sandboxId = "sbx_a", .port = 80});
    saveExposure(tx, {"sbx_a", 80, Visibility::Public, PortState::Open});
    EXPECT_EQ(findExposure(tx, "sbx_a", 80)->visibility, Visibility::Public);
    EXPECT_EQ(listExposures(tx, "sbx_a").at(1).port, 65535);
    EXPECT_EQ(countOpenPorts(tx, "sbx_a"), 1);
  });
}

TEST_P(Records, SecretsAndTheirReferences) {
  check([](Transaction& tx) {
    saveSecret(tx, {.id = "sec_1", .organizationId = kOrg, .name = "ab"});
    saveSecret(tx, {.id = "sec_2", .organizationId = kOrg, .name = "a-c"});
    saveSecret(tx, {.id = "sec_2", .organizationId = kOrg, .name = "a-c", .version = 2});
    EXPECT_EQ(findSecret(tx, kOrg, "a-c")->version, 2);
    EXPECT_EQ(idsOf(listSecrets(tx, kOrg, "", 10)), (Ids{"sec_2", "sec_1"}));
    deleteSecret(tx, "sec_1");
    EXPECT_EQ(countSecrets(tx, kOrg), 1);
    EXPECT_TRUE(hasSecrets(tx));

    const CredentialReference reference{"ref-1", kOrg, "request", "a-c"};
    insertReference(tx, reference);
    EXPECT_EQ(findReferenceByRequest(tx, kOrg, "request")->id, "ref-1");
    Sandbox user = sandboxWith("sbx_b");
    user.network = {{"uses", "ref-1"}};
    saveSandbox(tx, user);
    EXPECT_EQ(sandboxesMentioning(tx, reference), Ids{"sbx_b"});
    deleteReference(tx, "ref-1");
    EXPECT_EQ(countReferences(tx, kOrg), 0);
  });
}

TEST_P(Records, Snapshots) {
  check([](Transaction& tx) {
    Snapshot snapshot{
        .id = "snap_1", .organizationId = kOrg, .sandboxId = "sbx_a", .templateDigest = "digest"};
    insertSnapshot(tx, snapshot);
    snapshot.id = "snap_2";
    snapshot.name = "\xC3\x89TE";
    insertSnapshot(tx, snapshot);
    insertSnapshot(tx, snapshot);
    const auto list = [&](const SnapshotFilter& filter) {
      return idsOf(listSnapshots(tx, filter));
    };
    EXPECT_EQ(list({.organizationId = kOrg, .sandboxId = "sbx_a"}), (Ids{"snap_2", "snap_1"}));
    EXPECT_EQ(list({.organizationId = kOrg, .name = "\xC3\x89te"}), Ids{"snap_2"});
    EXPECT_EQ(list({.organizationId = kOrg, .after = "snap_2"}), Ids{"snap_1"});
    deleteSnapshot(tx, "snap_2");
    EXPECT_EQ(countSnapshots(tx, kOrg, Tier::Manual), 1);
    EXPECT_EQ(snapshotIds(tx), std::set{"snap_1"s});
  });
}

TEST_P(Records, TemplatesAndTheirReleases) {
  check([](Transaction& tx) {
    const TemplateKey key{kOrg, "app"};
    saveTemplate(tx, {.key = {"", "base"}});
    saveTemplate(tx, {.key = key, .description = "mine"});
    EXPECT_EQ(findTemplate(tx, key)->description, "mine");
    EXPECT_EQ(templateNames(tx, kOrg, "", 10), (Ids{"app", "base"}));
    EXPECT_EQ(countTemplates(tx, kOrg), 1);

    const std::string old = addRelease(tx, key, "old", json::object(), "");
    const std::string fresh = addRelease(tx, key, "new", json::object(), "");
    EXPECT_EQ(addRelease(tx, key, "old", json::object(), "build_1"), old);
    setTag(tx, key, "latest", old);
    setTag(tx, key, "latest", fresh);
    EXPECT_EQ(countTags(tx, key), 1);
    EXPECT_TRUE(releasesOf(tx, key).at(0).tags.contains("latest"));
    EXPECT_EQ(templateOfRelease(tx, kOrg, old), "app");
    EXPECT_EQ(purgeReleases(tx, now() + 1h, {}), 1);
    EXPECT_FALSE(findReleaseDocument(tx, "old"));
    deleteTemplate(tx, key);
    EXPECT_EQ(countTags(tx, key), 0);
    EXPECT_EQ(releaseDocuments(tx).size(), 1);
  });
}

TEST_P(Records, Builds) {
  check([](Transaction& tx) {
    const TemplateKey key{kOrg, "app"};
    saveBuild(tx, {.id = "build_1", .key = key});
    saveBuild(tx, {.id = "build_2", .key = key});
    saveBuild(tx, {.id = "build_2", .key = key, .state = BuildState::Failed, .updatedAt = at(5)});
    EXPECT_EQ(findBuild(tx, "build_2")->state, BuildState::Failed);
    EXPECT_EQ(idsOf(listBuilds(tx, key, "", 10)), (Ids{"build_2", "build_1"}));
    EXPECT_EQ(idsOf(listBuilds(tx, key, "build_2", 10)), Ids{"build_1"});
    EXPECT_EQ(countWaitingBuilds(tx, kOrg, at(0)), 1);
    saveBuild(tx, {.id = "build_3",
                   .key = key,
                   .state = BuildState::Building,
                   .updatedAt = at(5),
                   .nodeId = "node_1"});
    EXPECT_EQ(idsOf(buildsOfNode(tx, "node_1")), Ids{"build_3"});
    EXPECT_EQ(idsOf(buildsUnderWay(tx, key)), Ids{"build_3"});
    EXPECT_EQ(buildsUnchangedSince(tx, at(5)), Ids{"build_1"});
    deleteBuild(tx, "build_1");
    EXPECT_FALSE(findBuild(tx, "build_1"));
  });
}

TEST_P(Records, WarmPools) {
  check([](Transaction& tx) {
    saveWarmPool(tx, {.id = "pool_1"});
    saveWarmPool(tx, {.id = "pool_1", .least = 3});
    replaceDeclaredPools(tx, kConfiguredPools, {{.id = "old"}});
    replaceDeclaredPools(tx, kConfiguredPools, {{.id = "new"}});
    EXPECT_EQ(idsOf(warmPools(tx)), (Ids{"configuration/new", "pool_1"}));
    EXPECT_EQ(warmPools(tx).at(1).least, 3);
  });
}

}  // namespace
}  // namespace sandlot::store
