#include <gmock/gmock.h>

#include "base/scratch_folder.h"
#include "image/depot.h"
#include "image/test_support.h"
#include "store/depot/bundles.h"
#include "store/depot/files.h"

namespace sandlot::image {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Task<> makeWhile(Task<Bundle> other, fs::path folder) {
  co_await std::move(other);
  writeFile(folder / "file", "late");
}

class SharingTest : public testing::Test {
 protected:
  Library& node(const std::string& name, const std::string& cache) {
    Library& library = libraries_.emplace_back(root_.path() / name, root_.path() / cache);
    library.share(depot_);
    return library;
  }

  static std::string obtain(Library& library, const std::string& content,
                            const std::string& recipe = "recipe") {
    return await(library.obtain("base", recipe, holding(content))).blobs.at("file");
  }

  size_t sweepOwners(Time claimedBefore) {
    return await(database_->write([&](store::Transaction& transaction) {
      return store::purgeFileOwners(transaction, claimedBefore).size();
    }));
  }

  ScratchFolder root_;
  std::unique_ptr<store::Database> database_ = store::openSqlite(root_.path() / "db");
  MemoryObjects objects_;
  Depot depot_{*database_, objects_};
  std::deque<Library> libraries_;
  Library& first_ = node("first", "first-cache");
  Library& second_ = node("second", "second-cache");
};

TEST_F(SharingTest, TheFirstBundleIsEveryNodes) {
  obtain(first_, "early");
  EXPECT_EQ(readFile(second_.blob(obtain(second_, "late"))), "early");
  EXPECT_EQ(objects_.uploads, 1);
}

TEST_F(SharingTest, ANodeThatLosesTheRaceTakesTheWinnersAndLeavesNothing) {
  const Library::Maker slow = [&](fs::path folder) {
    return makeWhile(first_.obtain("base", "recipe", holding("early")), std::move(folder));
  };
  const Bundle bundle = await(second_.obtain("base", "recipe", slow));
  EXPECT_EQ(readFile(second_.blob(bundle.blobs.at("file"))), "early");
  EXPECT_EQ(objects_.stored.size(), 1);
}

TEST_F(SharingTest, NodesWithTheSameFileUploadItOnce) {
  const fs::path file = root_.path() / "file";
  writeFile(file, "content");
  Depot others(*database_, objects_);
  std::vector<Task<>> puts;
  puts.push_back(depot_.put("one", {{"name", file}}));
  puts.push_back(others.put("two", {{"name", file}}));
  runLoop(allOf(std::move(puts)));
  EXPECT_EQ(objects_.uploads, 1);
  runLoop(depot_.drop("one"));
  EXPECT_EQ(objects_.stored.size(), 1);
  runLoop(others.drop("two"));
  EXPECT_EQ(objects_.stored.size(), 0);
}

TEST_F(SharingTest, WhatTheCacheHasIsNotDownloaded) {
  const std::string blob = obtain(first_, "content");
  Library& neighbour = node("neighbour", "first-cache");
  EXPECT_EQ(obtain(neighbour, "other"), blob);
  EXPECT_EQ(readFile(neighbour.blob(blob)), "content");
  EXPECT_EQ(objects_.downloads, 0);
}

TEST_F(SharingTest, ABlobWithOtherContentIsRefused) {
  const std::string blob = obtain(first_, "content");
  objects_.stored.begin()->second = "forged";
  EXPECT_THAT([&] { runLoop(second_.fetch({blob})); },
              ThrowsMessage<Error>(HasSubstr("other content")));
  EXPECT_FALSE(second_.has(blob) || fs::exists(second_.blob(blob)));
}

TEST_F(SharingTest, AnOutageStopsOnlyWhatNeedsTheStore) {
  const std::string blob = obtain(first_, "content");
  objects_.isDown = true;
  Library& restarted = node("first", "cleared-cache");
  EXPECT_EQ(obtain(restarted, "other"), blob);
  runLoop(restarted.fetch({blob}));
  runLoop(restarted.secure("snap_1", {blob}));
  EXPECT_THROW(obtain(second_, "other"), Error);
}

TEST_F(SharingTest, OnlyWhatTheStoreHasIsSpareAndItComesBack) {
  await(first_.keep("step", "recipe", holding("here only"), {}));
  const std::string older = obtain(first_, "older", "one");
  const std::string newer = obtain(first_, "newer", "two");
  const auto spares = await(first_.spares({obtain(first_, "needed", "three")}));
  ASSERT_EQ(spares.size(), 2);
  ASSERT_EQ(spares[0].digest, older);

  runLoop(first_.fetch({newer}));
  EXPECT_FALSE(await(first_.evict(spares[1])));
  EXPECT_TRUE(await(first_.evict(spares[0])));
  EXPECT_FALSE(fs::exists(first_.blob(older)));
  EXPECT_EQ(readFile(first_.blob(obtain(first_, "other", "one"))), "older");
}

TEST_F(SharingTest, AClaimOutlastsASweepUntilItsGraceEnds) {
  const std::string blob = obtain(first_, "content");
  EXPECT_EQ(sweepOwners(now() + 1h), 0);
  runLoop(first_.secure("snap_unrecorded", {blob}));
  await(database_->write([](store::Transaction& transaction) {
    return store::purgeBundles(transaction, now() + 1h, Time());
  }));
  EXPECT_EQ(sweepOwners(now() - kSweepGrace), 0);
  EXPECT_EQ(sweepOwners(now() + 1h), 1);

  // The sweep has yet to remove the object, so the next upload must not go there.
  runLoop(first_.secure("snap_later", {blob}));
  EXPECT_EQ(objects_.stored.size(), 2);
}

}  // namespace
}  // namespace sandlot::image
