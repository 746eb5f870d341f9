#include "image/library.h"

#include <gtest/gtest.h>

#include "base/scratch_folder.h"
#include "image/library_files.h"
#include "image/test_support.h"

namespace sandlot::image {
namespace {

class LibraryTest : public testing::Test {
 protected:
  std::string keep(const std::string& recipe, const std::string& content) {
    return await(library_.keep("step", recipe, holding(content), {})).blobs.at("file");
  }

  Library::Swept sweep(const std::set<std::string>& needed = {}, Deadline since = kNever) {
    const auto none = [](std::string_view, const Bundle&, Time) { return false; };
    return await(library_.sweep(needed, since, none, now() - 24h));
  }

  fs::path onlyCacheEntry() const {
    for (const auto& file : fs::directory_iterator(cache_)) {
      if (file.is_directory()) return file;
    }
    return {};
  }

  ScratchFolder folder_;
  fs::path data_ = folder_.path() / "data";
  fs::path cache_ = folder_.path() / "cache";
  Library library_{data_, cache_};
};

TEST_F(LibraryTest, WhatIsKeptStaysOutOfTheCacheAndOutlivesARestart) {
  const std::string blob = keep("one", "content");
  EXPECT_FALSE(fs::exists(cache_));
  Library restarted(data_, cache_);
  EXPECT_EQ(await(restarted.find("step", "one")).value().blobs.at("file"), blob);
  EXPECT_FALSE(await(restarted.find("step", "two")));
}

TEST_F(LibraryTest, ANeededBlobOutlivesItsBundle) {
  const std::string needed = keep("one", "needed");
  const std::string garbage = keep("two", "garbage");
  const Library::Swept swept = sweep({needed});
  EXPECT_EQ(swept.bundles, 2);
  EXPECT_EQ(swept.blobs, 1);
  EXPECT_EQ(readFile(library_.blob(needed)), "needed");
  EXPECT_FALSE(fs::exists(library_.blob(garbage)));
  EXPECT_FALSE(await(library_.find("step", "two")));
}

TEST_F(LibraryTest, WhatWasGivenOutDuringAHoldIsSparedEvenOnceReplaced) {
  const std::string before = keep("before", "1");
  const std::string found = keep("found", "2");
  const Deadline since = Deadline::clock::now();
  await(library_.find("step", "found"));
  const std::string replacement = keep("found", "3");
  sweep({}, since);
  EXPECT_FALSE(fs::exists(library_.blob(before)));
  EXPECT_TRUE(fs::exists(library_.blob(found)));
  EXPECT_TRUE(fs::exists(library_.blob(replacement)));
  EXPECT_EQ(sweep().blobs, 2);
}

TEST_F(LibraryTest, WhatACrashLeftIsRemoved) {
  keep("one", "content");
  fs::create_directories(data_ / "drafts/step-half");
  writeFile(data_ / "blobs/draft", "half");
  writeFile(data_ / "bundles/step-half.json.new", "{");
  Library restarted(data_, cache_);
  const auto all = [](std::string_view, const Bundle&, Time) { return true; };
  await(restarted.sweep({}, kNever, all, now()));
  EXPECT_FALSE(fs::exists(data_ / "drafts"));
  for (const char* name : {"blobs", "bundles"}) {
    EXPECT_EQ(std::distance(fs::directory_iterator(data_ / name), {}), 1) << name;
  }
}

TEST_F(LibraryTest, ACacheEntryGoesOnlyWhenItIsOldUnpinnedAndUnlocked) {
  const std::string blob = await(library_.obtain("base", "one", holding("root"))).blobs.at("file");
  const fs::path entry = onlyCacheEntry();
  const fs::path foreign = cache_ / "photos";
  fs::create_directory(foreign);
  setModifiedAt(foreign, now() - 48h);

  setModifiedAt(entry, now() - 48h);
  EXPECT_EQ(sweep({blob}).cacheEntries, 0);
  setModifiedAt(entry, now());
  EXPECT_EQ(sweep().cacheEntries, 0);
  setModifiedAt(entry, now() - 48h);
  {
    const Fd lock = CacheEntry(cache_, entry.filename()).lock();
    EXPECT_EQ(sweep().cacheEntries, 0);
  }
  EXPECT_EQ(sweep().cacheEntries, 1);
  EXPECT_EQ(std::vector<fs::path>(fs::directory_iterator(cache_), {}), std::vector{foreign});

  await(library_.obtain("base", "one", holding("root")));
  EXPECT_EQ(readFile(library_.blob(blob)), "root");
}

}  // namespace
}  // namespace sandlot::image
