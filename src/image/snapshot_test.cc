#include "image/snapshot.h"

#include <gmock/gmock.h>

#include "base/scratch_folder.h"

namespace sandlot::image {
namespace {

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
      if (pages[index] != '0')
        file.writeAt(index * kPageSize, std::string(kPageSize, pages[index]));
      append(extents, {index * kPageSize, kPageSize});
    }
    return extents;
  }

  Snapshot save(std::string_view pages, const std::optional<Snapshot>& origin, bool whole = false) {
    const fs::path folder = scratch_.path() / pages;
    fs::create_directory(folder);
    const auto files = Snapshot::filesIn(folder);
    writeFile(files.state, "devices");
    Snapshot::seal(folder, {}, {writePages(files.memory, pages), whole}, origin, "base");
    return Snapshot::open(folder).value();
  }

  std::string flattened(const Snapshot& snapshot) {
    snapshot.flatten(library_, scratch_.path() / "flat");
    const std::string memory = readFile(scratch_.path() / "flat");
    std::string pages;
    for (size_t at = 0; at < memory.size(); at += kPageSize) pages += memory[at] ? memory[at] : '0';
    return pages;
  }

  ScratchFolder scratch_;
  Library library_{scratch_.path(), {}};
};

TEST_F(SnapshotTest, OutlivesItsOrigin) {
  const Snapshot second = save(".y.0", save("xx..", std::nullopt));
  fs::remove_all(scratch_.path() / "xx..");
  EXPECT_EQ(flattened(second), "xyb0");
}

TEST_F(SnapshotTest, AWholeOneOwesNothingToItsOrigin) {
  EXPECT_EQ(flattened(save("..z.", save("xx..", std::nullopt), true)), "00z0");
}

TEST_F(SnapshotTest, NamesDamage) {
  const Snapshot snapshot = save("xx..", std::nullopt);
  openFile(scratch_.path() / "xx../memory", O_WRONLY).writeAt(5000, "!");
  EXPECT_THAT([&] { flattened(snapshot); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("checksum")));
}

}  // namespace
}  // namespace sandlot::image
