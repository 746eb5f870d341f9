#include "store/depot/bundles.h"
#include "store/depot/files.h"
#include "store/depot/release_users.h"
#include "store/depot/uploads.h"
#include "store/test_support.h"

namespace sandlot::store {
namespace {

using Names = std::set<std::string>;

TEST_P(Records, StoredFilesStayWhileARecordNamesAnOwner) {
  check([](Transaction& tx) {
    EXPECT_TRUE(addStoredFile(tx, {"kept", "kept.1"}));
    EXPECT_FALSE(addStoredFile(tx, {"kept", "kept.2"}));
    addStoredFile(tx, {"stray", "stray.1"});
    claimFile(tx, "nobody", "stray");
    Sandbox archived = sandboxWith("sbx_a");
    archived.archive = Archive{.id = "snap_1"};
    saveSandbox(tx, archived);
    settleFiles(tx, "snap_1", {"kept"});
    EXPECT_EQ(snapshotAndArchiveIds(tx), Names{"snap_1"});
    EXPECT_EQ(purgeFileOwners(tx, now() + 1h).at(0).name, "stray");
    EXPECT_EQ(storedObjectKeys(tx), Names{"kept.1"});
    EXPECT_EQ(dropFileOwner(tx, "snap_1").at(0).objectKey, "kept.1");

    EXPECT_EQ(takeSweepTurn(tx, 1h), at(0));
    EXPECT_EQ(takeSweepTurn(tx, 1h), std::nullopt);
    endSweepTurn(tx, at(5));
    EXPECT_EQ(takeSweepTurn(tx, 1h), at(5));
  });
}

TEST_P(Records, BundlesUploadsAndReleaseUses) {
  check([](Transaction& tx) {
    EXPECT_TRUE(addBundle(tx, {"key", "bnd_1", "digest", 1}));
    EXPECT_FALSE(addBundle(tx, {"key", "bnd_2", "digest", 2}));
    EXPECT_EQ(useBundle(tx, "key"), json::value(1));
    EXPECT_EQ(bundlesOfRelease(tx, "digest").size(), 1);
    EXPECT_EQ(purgeBundles(tx, at(0), now() + 1h), 1);

    EXPECT_TRUE(saveUpload(tx, {kOrg, "a", "upl_1", "digest", 6}, 10, at(0)));
    EXPECT_FALSE(saveUpload(tx, {kOrg, "b", "upl_2", "other", 6}, 10, at(0)));
    EXPECT_EQ(useUpload(tx, kOrg, "a"), "digest");
    purgeUploads(tx, now() + 1h);
    EXPECT_EQ(useUpload(tx, kOrg, "a"), std::nullopt);

    noteReleaseUse(tx, "node_1", "own", ReleaseUse::Own);
    noteReleaseUse(tx, "node_1", "passing", ReleaseUse::Passing);
    EXPECT_EQ(ownersOfRelease(tx, "own"), Ids{"node_1"});
    endReleaseUses(tx, "node_1", ReleaseUse::Passing, {});
    EXPECT_EQ(releasesInUse(tx, at(0)), Names{"own"});
    EXPECT_EQ(releasesInUse(tx, now() + 1h), Names());
  });
}

}  // namespace
}  // namespace sandlot::store
