#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/scratch_folder.h"
#include "vmm/firecracker/root.h"
#include "vmm/firecracker/uid_claim.h"

namespace sandlot::vmm::firecracker {
namespace {

TEST(UidClaim, LastsWhileItsHolderOrItsProcessLives) {
  const ScratchFolder folder;
  const UidRange one{5000, 1};
  const auto claim = [&] { return UidClaim(one, folder.path()); };
  {
    const UidClaim held = claim();
    EXPECT_EQ(held.uid(), 5000U);
    EXPECT_THROW(claim(), Error);
  }
  claim().passTo({getpid(), "an-earlier-boot/1"});
  claim().passTo(ProcessIdentity::of(getpid()).value());
  EXPECT_THROW(claim(), Error);
  EXPECT_EQ(UidClaim({5000, 2}, folder.path()).uid(), 5001U);
}

TEST(Root, TakesNothingButASocketForOne) {
  const ScratchFolder folder;
  const Root root(folder.path(), "firecracker", "sbx_1", getegid());
  root.create();
  ASSERT_EQ(mknod((folder.path() / "other").c_str(), S_IFSOCK | 0600, 0), 0);
  fs::create_symlink(folder.path() / "other", root.path() / "link");
  ASSERT_EQ(mkfifo((root.path() / "fifo").c_str(), 0600), 0);
  EXPECT_THROW(root.takeSocket("link"), Error);
  EXPECT_THROW(root.takeSocket("fifo"), Error);
}

TEST(Root, OpensPrivateFilesForAWhileAndSharedOnesNever) {
  const ScratchFolder folder;
  const Root root(folder.path(), "firecracker", "sbx_1", getegid());
  root.create();
  for (const auto& [before, lent] : {std::pair{0444, 0444}, {0600, 0640}}) {
    const fs::path file = folder.path() / std::to_string(before);
    writeFile(file, "content");
    fs::permissions(file, fs::perms(before));
    root.lendToRead(file, "name");
    EXPECT_TRUE(fs::equivalent(file, root.path() / "name"));
    EXPECT_EQ(fs::status(file).permissions(), fs::perms(lent));
    root.takeBack(file, "name");
    EXPECT_TRUE(fs::is_empty(root.path()));
    EXPECT_EQ(fs::status(file).permissions(), fs::perms(before));
  }
}

TEST(Root, CopiesWhatItCannotLink) {
  const ScratchFolder folder;
  const Root root(folder.path(), "firecracker", "sbx_1", getegid());
  root.create();
  const ScratchFolder elsewhere("/dev/shm");
  writeFile(elsewhere.path() / "blob", "content", 0444);
  root.lendToRead(elsewhere.path() / "blob", "name");
  EXPECT_EQ(readFile(root.path() / "name"), "content");
  EXPECT_EQ(fs::status(root.path() / "name").permissions(), fs::perms(0444));
}

}  // namespace
}  // namespace sandlot::vmm::firecracker
