#include "image/snapshot.h"

#include <fcntl.h>
#include <gmock/gmock.h>

#include <random>

#include "base/scratch_folder.h"

namespace sandlot::image {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr uint64_t kBlock = 16 * kPageSize;

// A file as text: a letter for each unit, with '0' for zeros.
std::string lettersOf(const fs::path& path, uint64_t unit) {
  const std::string bytes = readFile(path);
  std::string letters;
  for (size_t at = 0; at < bytes.size(); at += unit) letters += bytes[at] != 0 ? bytes[at] : '0';
  return letters;
}

// Memory is written as text here: a letter for each page, with '0' for zeros and '.' for no change.
class SnapshotTest : public testing::Test {
 protected:
  SnapshotTest() {
    fs::create_directory(scratch_.path() / "blobs");
    writePages(library_.blob("base"), "bbbb");
  }

  static Extents writePages(const fs::path& path, std::string_view pages) {
    const Fd file = createSparseFile(path, pages.size() * kPageSize);
    Extents extents;
    for (size_t index = 0; index < pages.size(); ++index) {
      if (pages[index] == '.') continue;
      // A page of zeros is left a hole, as a copy of the folder might leave it.
      if (pages[index] != '0') {
        file.writeAt(index * kPageSize, std::string(kPageSize, pages[index]));
      }
      append(extents, {index * kPageSize, kPageSize});
    }
    return extents;
  }

  Snapshot begin() {
    Snapshot snapshot(scratch_.path() / std::to_string(++made_));
    fs::create_directory(snapshot.folder());
    return snapshot;
  }

  static Snapshot reopened(const Snapshot& snapshot) {
    snapshot.seal(Durability::Crash);
    return Snapshot::open(snapshot.folder()).value();
  }

  Snapshot save(std::string_view pages, const std::optional<Snapshot>& origin, bool whole = false) {
    Snapshot snapshot = begin();
    const auto files = Snapshot::filesIn(snapshot.folder());
    writeFile(files.state, "devices");
    snapshot.addMemory({}, {writePages(files.memory, pages), whole}, origin, {"base"});
    return reopened(snapshot);
  }

  std::string flattened(const Snapshot& snapshot) {
    snapshot.verify();
    snapshot.flattenMemory(library_, scratch_.path() / "flat");
    return lettersOf(scratch_.path() / "flat", kPageSize);
  }

  // `meanwhile` stands for a guest that goes on writing until its pause.
  Snapshot saveDisk(const SavedDisk& basis, const std::function<void()>& meanwhile = [] {}) {
    Snapshot snapshot = begin();
    DiskCapture capture(scratch_.path() / "disk", Snapshot::diskIn(snapshot.folder()), basis);
    capture.catchUp();
    EXPECT_FALSE(capture.isBehind());
    meanwhile();
    capture.catchUp();
    SavedDisk disk = capture.finish();
    disk.layers.checksumTop();
    snapshot.addDisk(disk);
    return reopened(snapshot);
  }

  void writeBlock(uint64_t index, char letter) const {
    disk_.writeAt(index * kBlock, std::string(kBlock, letter));
  }

  std::string diskOf(const Snapshot& snapshot) {
    snapshot.verify();
    snapshot.flattenDisk(scratch_.path() / "flat");
    return lettersOf(scratch_.path() / "flat", kBlock);
  }

  ScratchFolder scratch_;
  Library library_{scratch_.path(), {}};
  Fd disk_ = createSparseFile(scratch_.path() / "disk", 4 * kBlock);
  int made_ = 0;
};

TEST_F(SnapshotTest, OutlivesItsOrigin) {
  const Snapshot first = save("xxx.", std::nullopt);
  const Snapshot second = save(".y.0", first);
  fs::remove_all(first.folder());
  EXPECT_EQ(flattened(second), "xyx0");
}

TEST_F(SnapshotTest, AWholeOneOwesNothingToItsOrigin) {
  const Snapshot whole = save(".yz.", save("xx..", std::nullopt), true);
  EXPECT_EQ(flattened(whole), "0yz0");
  EXPECT_EQ(flattened(save("w.z.", whole, true)), "w0z0");
}

TEST_F(SnapshotTest, StoresNoPageTwice) {
  const Snapshot second = save("xxxy", save("xxxx", std::nullopt));
  EXPECT_EQ(lettersOf(Snapshot::filesIn(second.folder()).memory, kPageSize), "000y");
  EXPECT_EQ(flattened(second), "xxxy");
}

TEST_F(SnapshotTest, ALongChainStaysShallowAndRight) {
  std::string expected(400, '0');
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat.
  Snapshot last = save(expected, std::nullopt, true);
  for (int round = 0; round < 100; ++round) {
    std::string changes(expected.size(), '.');
    for (size_t count = random() % 60; count > 0; --count) {
      const size_t page = random() % expected.size();
      changes[page] = expected[page] = "0abcdefg"[random() % 8];
    }
    const Snapshot earlier = std::exchange(last, save(changes, last));
    fs::remove_all(earlier.folder());
    ASSERT_EQ(flattened(last), expected);
    ASSERT_FALSE(fs::exists(last.folder() / ("memory." + std::to_string(Layers::kMaxDepth))));
  }
}

TEST_F(SnapshotTest, NamesDamage) {
  const Snapshot first = save("xxx.", std::nullopt);
  const Snapshot second = save("y...", first);
  openFile(first.folder() / "memory", O_WRONLY).writeAt(5000, "!");
  EXPECT_THAT([&] { second.verify(); }, ThrowsMessage<Error>(HasSubstr("memory.1 does not match")));
  writeFile(first.folder() / "state", "devised");
  EXPECT_THAT([&] { Snapshot::open(first.folder()); }, ThrowsMessage<Error>(HasSubstr("devices")));
  fs::resize_file(second.folder() / "snapshot.json", 20);
  EXPECT_THAT([&] { Snapshot::open(second.folder()); }, ThrowsMessage<Error>(HasSubstr("damaged")));
}

TEST_F(SnapshotTest, ReadsTheFirstFormat) {
  const fs::path folder = begin().folder();
  const Extents pages = writePages(folder / "memory", ".xx.");
  writeFile(folder / "state", "devices");
  writeDocument(folder / "snapshot.json", 1,
                {{"platform", vmm::Platform().toJson()},
                 {"base", "base"},
                 {"memory_bytes", 4 * kPageSize},
                 {"xxh3", checksumOf("base[1,2]devices", openFile(folder / "memory"), pages)},
                 {"pages", pagesToJson(pages)}});
  EXPECT_EQ(flattened(save("y...", Snapshot::open(folder))), "yxxb");
}

TEST_F(SnapshotTest, ADiskIsAsItWasAtThePause) {
  writeBlock(0, 'a');
  writeBlock(1, 'b');
  writeBlock(2, 'c');
  const Snapshot snapshot = saveDisk({}, [&] {
    writeBlock(0, 'x');
    writeBlock(3, 'y');
  });
  EXPECT_EQ(diskOf(snapshot), "xbcy");
  const Snapshot trimmed = saveDisk({}, [&] {
    ASSERT_EQ(fallocate(disk_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, kBlock), 0);
  });
  EXPECT_EQ(diskOf(trimmed), "0bcy");
}

TEST_F(SnapshotTest, ADiskOutlivesItsBasis) {
  for (uint64_t index = 0; index < 4; ++index) writeBlock(index, 'a');
  const Snapshot first = saveDisk({});
  writeBlock(1, '\0');
  const Snapshot second = saveDisk(first.disk());
  EXPECT_EQ(diskOf(first), "aaaa");
  fs::remove_all(first.folder());
  EXPECT_EQ(diskOf(second), "a0aa");
}

}  // namespace
}  // namespace sandlot::image
