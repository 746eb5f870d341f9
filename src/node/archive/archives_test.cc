#include "node/archive/archives.h"

#include <gmock/gmock.h>

#include "base/scratch_folder.h"
#include "image/depot.h"
#include "image/test_support.h"
#include "node/archive/export.h"
#include "node/console.h"
#include "node/snapshots/store.h"
#include "store/database.h"
#include "store/objects/objects.h"

namespace sandlot::node {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr uint64_t kDiskBytes = vmm::kMib;
constexpr uint64_t kRoomy = 100 * vmm::kMib;
const vmm::Platform kPlatform{.vmm = "qemu", .version = "7.2", .isolation = "emulated"};

// A bucket that can be switched off, and that counts its uploads.
class BucketInMemory final : public store::Objects {
 public:
  Task<> upload(std::string key, fs::path file) override {
    ++uploads;
    return write(key, readFile(file));
  }
  Task<> download(std::string key, fs::path file) override {
    const auto bytes = co_await read(key);
    if (!bytes) throw Error(Code::NotFound, "no such object");
    writeFile(file, *bytes);
  }
  Task<> write(std::string key, std::string bytes) override {
    reach()[key] = bytes;
    co_return;
  }
  Task<std::optional<std::string>> read(std::string key) override {
    co_return reach().contains(key) ? std::optional(objects[key]) : std::nullopt;
  }
  Task<std::optional<store::ObjectInfo>> find(std::string key) override {
    if (!reach().contains(key)) co_return std::nullopt;
    co_return store::ObjectInfo{key, objects[key].size(), now()};
  }
  Task<std::vector<store::ObjectInfo>> list(std::string) override {
    throw Error(Code::Internal, "nothing here lists objects");
  }
  Task<> remove(std::string key) override {
    reach().erase(key);
    co_return;
  }

  StringMap objects;
  bool isDown = false;
  int uploads = 0;

 private:
  StringMap& reach() {
    if (isDown) throw Error(Code::ServiceUnavailable, "the bucket is down");
    return objects;
  }
};

// What one run of a server has, on a data folder.
struct Storage {
  Storage(const fs::path& dataDir, image::Depot& depot, uint64_t limit)
      : parent(dataDir / "sandboxes"),
        library(dataDir, dataDir / "cache"),
        cache(library, limit),
        archives(library, cache),
        snapshots(dataDir / "snapshots", library, cache, kPlatform) {
    library.share(depot);
    makePrivateFolder(parent);
    makePrivateFolder(dataDir / "snapshots");
    runLoop(archives.open(parent));
  }
  ~Storage() { runLoop(cache.settle()); }

  SandboxFolder folder(const std::string& id = "sbx") const { return SandboxFolder(parent / id); }
  void stow(const std::string& archive, const std::string& id = "sbx") {
    runLoop(archives.stow(folder(id), archive, {}));
    runLoop(cache.settle());
  }
  bool unstow(const std::string& archive, bool withMemory = true, const std::string& id = "sbx") {
    return image::await(archives.unstow(folder(id), archive, withMemory));
  }

  fs::path parent;
  image::Library library;
  Cache cache;
  Archives archives;
  SnapshotStore snapshots;
};

void writeDisk(const SandboxFolder& folder, char letter) {
  makePrivateFolder(folder.path());
  folder.retireSnapshot();
  createSparseFile(folder.disk(), kDiskBytes).writeAt(0, std::string(kDiskBytes, letter));
}

// Its disk and its one page of memory are full of `letter`.
void writeSuspended(const SandboxFolder& folder, char letter, const std::string& base = "") {
  writeDisk(folder, letter);
  folder.tidy(/*hasVm=*/false);
  folder.setFoundation({.memory = base});
  folder.beginDraft();
  const vmm::SavedFiles files = image::Snapshot::filesIn(folder.draft());
  writeFile(files.state, "devices");
  writeFile(files.memory, std::string(kPageSize, letter));
  folder.sealDraft(kPlatform, {{{0, kPageSize}}, base.empty()}, Durability::Crash);
  folder.commitSnapshot();
}

char letterOnDisk(const SandboxFolder& folder) { return readFile(folder.disk()).back(); }

char letterInMemory(const SandboxFolder& folder) {
  folder.savedMemory().verify();
  return readFile(image::Snapshot::filesIn(folder.snapshot()).memory).back();
}

class ArchivesTest : public testing::Test {
 protected:
  Storage start(const std::string& name, uint64_t limit = kRoomy) {
    return {scratch_.path() / name, depot_, limit};
  }

  // A snapshot of a disk alone, in the store.
  static void takeSnapshot(Storage& node, const std::string& id, char letter) {
    writeDisk(node.folder(), letter);
    image::Snapshot snapshot(node.snapshots.pathOf(id));
    fs::create_directory(snapshot.folder());
    snapshot.addDisk(
        image::linkDisk(node.folder().disk(), image::Snapshot::diskIn(snapshot.folder())));
    snapshot.seal(Durability::Crash);
  }

  static std::string addBlob(Storage& node, char letter) {
    const image::Library::Maker make = [letter](const fs::path& folder) {
      writeFile(folder / "blob", std::string(kPageSize, letter));
      return sleepFor(0s);
    };
    return image::await(node.library.keep("step", {letter}, make, {})).blobs.at("blob");
  }

  ScratchFolder scratch_;
  std::unique_ptr<store::Database> database_ = store::openSqlite(scratch_.path() / "db");
  BucketInMemory bucket_;
  image::Depot depot_{*database_, bucket_};
};

TEST_F(ArchivesTest, CarriesDiskMemoryAndConsoleToAnotherNode) {
  Storage here = start("here");
  Storage there = start("there");
  writeSuspended(here.folder(), 'a');
  writeFile(Console::logIn(here.folder().path()), "booted");
  here.stow("one");

  EXPECT_TRUE(there.unstow("one", true, "other"));
  EXPECT_EQ(letterOnDisk(there.folder("other")), 'a');
  EXPECT_EQ(letterInMemory(there.folder("other")), 'a');
  EXPECT_EQ(Console::readLog(there.folder("other").path()), "booted");
  EXPECT_FALSE(there.unstow("one", false));
  EXPECT_FALSE(there.folder().isSuspended());
}

TEST_F(ArchivesTest, WakesFromLocalFilesAfterARestartWhileTheBucketIsDown) {
  {
    Storage before = start("here");
    writeSuspended(before.folder(), 'a');
    before.stow("one");
  }
  bucket_.isDown = true;
  Storage after = start("here");
  EXPECT_TRUE(after.unstow("one"));
  EXPECT_EQ(letterInMemory(after.folder()), 'a');
  // As after a restore that found no room.
  after.stow("one");
}

TEST_F(ArchivesTest, ReplacesFilesThatAreStale) {
  Storage here = start("here");
  Storage there = start("there");
  writeSuspended(here.folder(), 'a');
  here.stow("one");
  there.unstow("one");
  writeSuspended(there.folder(), 'b');
  there.stow("two");

  here.unstow("two");
  EXPECT_EQ(letterOnDisk(here.folder()), 'b');
  EXPECT_EQ(letterInMemory(here.folder()), 'b');
  writeDisk(here.folder(), 'c');
  here.unstow("two");
  EXPECT_EQ(letterOnDisk(here.folder()), 'b');
}

TEST_F(ArchivesTest, EvictsTheLeastRecentlyUsed) {
  Storage node = start("here", 5 * kDiskBytes / 2);
  for (const char* id : {"a", "b", "c"}) writeSuspended(node.folder(id), id[0]);
  node.stow("of-a", "a");
  node.stow("of-b", "b");
  node.unstow("of-a", true, "a");
  node.stow("of-a", "a");
  node.stow("of-c", "c");

  EXPECT_TRUE(fs::exists(node.folder("a").disk()));
  EXPECT_FALSE(fs::exists(node.folder("b").disk()));
  EXPECT_TRUE(fs::exists(node.folder("c").disk()));
  EXPECT_TRUE(node.unstow("of-b", true, "b"));
  EXPECT_EQ(letterInMemory(node.folder("b")), 'b');
}

TEST_F(ArchivesTest, KeepsWhatWasUnstowedOrFailedToUpload) {
  {
    Storage before = start("here");
    writeSuspended(before.folder("woken"), 'a');
    before.stow("one", "woken");
    before.unstow("one", true, "woken");
    writeSuspended(before.folder("unsafe"), 'b');
    bucket_.isDown = true;
    EXPECT_THROW(before.stow("two", "unsafe"), Error);
  }
  Storage after = start("here", 0);
  runLoop(after.cache.settle());
  EXPECT_EQ(letterOnDisk(after.folder("woken")), 'a');
  EXPECT_EQ(letterOnDisk(after.folder("unsafe")), 'b');
}

TEST_F(ArchivesTest, RecoversOneThatWasEvictedBeforeItsArchiveWasRecorded) {
  {
    Storage before = start("here", 0);
    writeSuspended(before.folder(), 'a');
    before.stow("unrecorded");
    ASSERT_FALSE(fs::exists(before.folder().disk()));
  }
  Storage after = start("here", 0);
  EXPECT_TRUE(image::await(after.archives.reclaim(after.folder())));
  after.stow("recorded");
  EXPECT_TRUE(after.unstow("recorded"));
  EXPECT_EQ(letterInMemory(after.folder()), 'a');
}

TEST_F(ArchivesTest, RefusesAFolderWithNoDisk) {
  Storage node = start("here");
  const auto failure = image::await(attempt(node.archives.stow(node.folder(), "one", {})));
  EXPECT_EQ(failure.value().code(), Code::NotFound);
}

TEST_F(ArchivesTest, RefusesAnArchiveThatLacksAFileAndKeepsWhatIsHere) {
  Storage here = start("here");
  Storage there = start("there");
  writeSuspended(here.folder(), 'a');
  here.stow("one");
  std::erase_if(bucket_.objects, [](const auto& object) { return object.second == "devices"; });
  writeDisk(there.folder(), 'b');

  EXPECT_THAT([&] { there.unstow("one"); }, ThrowsMessage<Error>(HasSubstr("is damaged")));
  EXPECT_EQ(letterOnDisk(there.folder()), 'b');
}

TEST_F(ArchivesTest, RefusesAnIndexThatLeadsOutOfTheFolder) {
  bucket_.objects["snapshots/one/index.json"] = R"({"format":1,"files":{"../disk":"00"}})";
  Storage node = start("here");
  EXPECT_THAT([&] { node.unstow("one"); }, ThrowsMessage<Error>(HasSubstr("outside its folder")));
}

TEST_F(ArchivesTest, EvictsOnlyBlobsThatAreStoredAndNotHeld) {
  Storage node = start("here", 0);
  const std::string base = addBlob(node, 'b');
  const std::string unstored = addBlob(node, 'u');
  Cache::Hold hold(node.cache);
  hold.add({base});
  writeSuspended(node.folder(), 'a', base);
  node.stow("one");
  EXPECT_TRUE(fs::exists(node.library.blob(base)));

  hold.clear();
  runLoop(node.cache.settle());
  EXPECT_FALSE(fs::exists(node.library.blob(base)));
  EXPECT_TRUE(fs::exists(node.library.blob(unstored)));
  runLoop(hold.fetch({base}));
  EXPECT_EQ(readFile(node.library.blob(base)).back(), 'b');
}

TEST_F(ArchivesTest, SharesASnapshotAndUploadsNothingTwice) {
  Storage here = start("here");
  Storage there = start("there", 0);
  takeSnapshot(here, "first", 'a');
  runLoop(here.snapshots.share("first", {}));
  const int uploads = bucket_.uploads;
  takeSnapshot(here, "second", 'a');
  runLoop(here.snapshots.share("second", {}));
  EXPECT_EQ(bucket_.uploads, uploads);

  auto ready = std::optional(image::await(there.snapshots.prepare("second")));
  runLoop(there.cache.settle());
  EXPECT_EQ(readFile(image::Snapshot::diskIn(ready->snapshot.folder())).back(), 'a');
  ready.reset();
  runLoop(there.cache.settle());
  EXPECT_FALSE(fs::exists(there.snapshots.pathOf("second")));
  EXPECT_FALSE(there.unstow("second"));
  EXPECT_EQ(letterOnDisk(there.folder()), 'a');
}

TEST_F(ArchivesTest, DropsASnapshotThatCannotBeShared) {
  Storage node = start("here");
  takeSnapshot(node, "first", 'a');
  bucket_.isDown = true;
  EXPECT_THAT([&] { runLoop(node.snapshots.share("first", {})); },
              ThrowsMessage<Error>(HasSubstr("no snapshot was taken")));
  EXPECT_FALSE(fs::exists(node.snapshots.pathOf("first")));
}

TEST_F(ArchivesTest, ExportsAStandaloneServersFiles) {
  Storage old = start("old");
  Storage node = start("here");
  takeSnapshot(old, "snap", 's');
  writeSuspended(old.folder(), 'a');
  const fs::path dataDir = scratch_.path() / "old";
  runLoop(exportSnapshot(old.library, dataDir, "snap", {}));
  EXPECT_EQ(image::await(exportSandbox(old.library, dataDir, {.id = "sbx", .archive = "one"})),
            kPlatform.describe());

  EXPECT_TRUE(node.unstow("one"));
  EXPECT_EQ(letterInMemory(node.folder()), 'a');
  node.unstow("snap");
  EXPECT_EQ(letterOnDisk(node.folder()), 's');
  EXPECT_EQ(letterInMemory(old.folder()), 'a');
}

}  // namespace
}  // namespace sandlot::node
