#include "control/catalog/fleet/sweep.h"

#include <gmock/gmock.h>

#include "base/scratch_folder.h"
#include "image/depot.h"
#include "image/test_support.h"
#include "store/depot/files.h"
#include "store/snapshots.h"

namespace sandlot::control {
namespace {

using testing::ElementsAre;
using testing::Key;
using testing::StartsWith;

class SweepTest : public testing::Test {
 protected:
  void sql(const std::string& statement) {
    runLoop(database_->write([&](store::Transaction& transaction) { transaction.run(statement); }));
  }

  void addSnapshot(const std::string& id) {
    writeFile(folder_.path() / id, id);
    runLoop(depot_.put(id, {{id + "-memory", folder_.path() / id}}));
    objects_.stored["snapshots/" + id + "/index.json"] = "index";
  }

  size_t sweep(SweepEffort effort = SweepEffort::Thorough) {
    return image::await(sweepObjects(depot_, effort)).blobs;
  }

  void letTheGraceEnd() {
    objects_.age = image::kSweepGrace + 1h;
    sql("UPDATE file_owners SET claimed_at = 1");
  }

  ScratchFolder folder_;
  std::unique_ptr<store::Database> database_ = store::openSqlite(folder_.path() / "db");
  image::MemoryObjects objects_;
  image::Depot depot_{*database_, objects_};
};

TEST_F(SweepTest, RemovesWhatNoRecordNamesOnceItsGraceHasEnded) {
  addSnapshot("snap_kept");
  addSnapshot("snap_dead");
  runLoop(database_->write([](store::Transaction& transaction) {
    transaction.run(
        "INSERT INTO organizations (id, name, managing, created_at) VALUES ('org', 'org', 0, 0)");
    store::insertSnapshot(transaction, {.id = "snap_kept", .organizationId = "org"});
  }));
  for (const char* key : {"files/stray.1", "build-logs/bld_gone", "not-ours"}) {
    objects_.stored[key] = "bytes";
  }
  EXPECT_EQ(sweep(), 0);
  letTheGraceEnd();
  EXPECT_EQ(sweep(), 4);
  EXPECT_THAT(objects_.stored,
              ElementsAre(Key(StartsWith("files/snap_kept-memory")), Key("fleet-id"),
                          Key("not-ours"), Key("snapshots/snap_kept/index.json")));
}

TEST_F(SweepTest, LeavesItToTheNodeWhoseTurnItIs) {
  addSnapshot("snap_dead");
  letTheGraceEnd();
  image::await(database_->write(
      [](store::Transaction& transaction) { return store::takeSweepTurn(transaction, 1h); }));
  EXPECT_EQ(sweep(SweepEffort::Routine), 0);
  // That node has crashed.
  sql("UPDATE sweep_turns SET busy_until = 1");
  EXPECT_EQ(sweep(SweepEffort::Routine), 2);
}

TEST_F(SweepTest, TouchesNothingOfAnotherFleets) {
  objects_.stored = {{"fleet-id", "flt_other"}, {"files/theirs.1", "bytes"}};
  letTheGraceEnd();
  EXPECT_THAT([&] { sweep(); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("another database")));
  EXPECT_EQ(objects_.stored.size(), 2);
}

}  // namespace
}  // namespace sandlot::control
