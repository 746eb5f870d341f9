#include "image/layers/merge.h"

#include <archive.h>
#include <archive_entry.h>
#include <gmock/gmock.h>
#include <sys/sysmacros.h>

#include "base/process.h"
#include "base/scratch_folder.h"
#include "base/text.h"

namespace sandlot::image {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

struct Member {
  std::string path;
  mode_t mode = AE_IFREG | 0644;
  std::string data;  // Content, or a symlink's target.
  std::string hardLink;
  int64_t owner = 0;
  dev_t device = 0;
  std::map<std::string, std::string> attributes;
};
using Layer = std::vector<Member>;

Member file(std::string path, std::string data = "") { return {.path = path, .data = data}; }
Member folder(std::string path) { return {path, AE_IFDIR | 0755}; }
Member symlinkTo(std::string path, std::string target) { return {path, AE_IFLNK | 0777, target}; }
Member hardLinkTo(std::string path, std::string target) {
  return {.path = path, .hardLink = target};
}

void writeTar(const fs::path& path, const Layer& layer, int filter) {
  archive* tar = archive_write_new();
  archive_write_set_format_pax(tar);
  archive_write_add_filter(tar, filter);
  archive_write_open_filename(tar, path.c_str());
  for (const Member& member : layer) {
    archive_entry* entry = archive_entry_new();
    archive_entry_copy_pathname(entry, member.path.c_str());
    archive_entry_set_mode(entry, member.mode);
    archive_entry_set_uid(entry, member.owner);
    archive_entry_set_rdev(entry, member.device);
    if (S_ISLNK(member.mode)) archive_entry_copy_symlink(entry, member.data.c_str());
    if (S_ISREG(member.mode)) archive_entry_set_size(entry, member.data.size());
    if (!member.hardLink.empty()) archive_entry_copy_hardlink(entry, member.hardLink.c_str());
    for (const auto& [name, value] : member.attributes) {
      archive_entry_xattr_add_entry(entry, name.c_str(), value.data(), value.size());
    }
    archive_write_header(tar, entry);
    archive_write_data(tar, member.data.data(), member.data.size());
    archive_entry_free(entry);
  }
  archive_write_free(tar);
}

class Merge : public testing::Test {
 protected:
  // The layers take turns at being plain, gzip and zstd.
  void merge(const std::vector<Layer>& layers) {
    const int filters[] = {ARCHIVE_FILTER_NONE, ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_ZSTD};
    std::vector<fs::path> tars;
    for (const Layer& layer : layers) {
      tars.push_back(scratch_.path() / std::to_string(tars.size()));
      writeTar(tars.back(), layer, filters[(tars.size() - 1) % 3]);
    }
    runLoop(mergeLayers(tars, image_, options_));
  }

  std::string refusalOf(const std::vector<Layer>& layers) {
    try {
      merge(layers);
    } catch (const Error& error) {
      EXPECT_FALSE(fs::exists(image_));
      return error.what();
    }
    return "merged";
  }

  std::string read(const std::string& option, const std::string& path) const {
    return runTool({"rdsquashfs", option, path, image_});
  }

  // "TYPE PATH MODE UID GID [EXTRA]" for each entry.
  std::vector<std::string> listing() const {
    const std::string text = runTool({"rdsquashfs", "--describe", image_});
    const auto lines = split(trim(text), '\n');
    return {lines.begin(), lines.end()};
  }

  ScratchFolder scratch_;
  fs::path image_ = scratch_.path() / "root.img";
  MergeOptions options_;
};

TEST_F(Merge, KeepsOwnersModesDevicesAndAttributes) {
  merge({{{.path = "/bin/su", .mode = AE_IFREG | 04755, .data = "x", .owner = 3'000'000'000},
          {.path = "./null", .mode = AE_IFCHR | 0666, .device = makedev(1, 3)},
          {.path = "pipe", .mode = AE_IFIFO | 0600},
          symlinkTo("up", "../../etc"),
          {.path = "\xC3\xA9\xFF",
           .attributes = {{"user.note", "one"}, {"trusted.overlay.redirect", "/etc"}}}}});
  EXPECT_THAT(listing(), ElementsAre("dir bin 0755 0 0", "file bin/su 04755 3000000000 0",
                                     "nod null 0666 0 0 c 1 3", "pipe pipe 0600 0 0",
                                     "slink up 0777 0 0 ../../etc", "file \xC3\xA9\xFF 0644 0 0"));
  EXPECT_EQ(read("--xattr", "\xC3\xA9\xFF"), "user.note=one\n");
}

TEST_F(Merge, HardLinksOutliveTheirFirstName) {
  merge({{file("a", "old"), hardLinkTo("b", "a"), hardLinkTo("c", "./a")},
         {file("a", "new"), file(".wh.c")},
         {hardLinkTo("d", "b")}});
  EXPECT_EQ(read("--cat", "a"), "new");
  EXPECT_EQ(read("--cat", "d"), "old");
  EXPECT_THAT(read("--stat", "b"), HasSubstr("Hard link count: 2"));
}

TEST_F(Merge, NoFolderShowsUnderTheNameOfADeletion) {
  merge({{folder(".wh..wh.plnk"), file(".wh..wh.plnk/1", "x"), hardLinkTo("a", ".wh..wh.plnk/1")}});
  EXPECT_THAT(listing(), ElementsAre("file a 0644 0 0"));
  EXPECT_EQ(read("--cat", "a"), "x");
}

TEST_F(Merge, DeletionsSpareTheirOwnLayerWhereverTheyStand) {
  merge({{file("o/old"), file("o/sub/old"), file("w/old"), file("gone/old"), file("x/old")},
         {file("o/sub/new"), file("o/.wh..wh..opq"), file("w/new"), file(".wh.w"), file(".wh.gone"),
          file("x")}});
  EXPECT_THAT(listing(),
              ElementsAre("dir o 0755 0 0", "dir o/sub 0755 0 0", "file o/sub/new 0644 0 0",
                          "dir w 0755 0 0", "file w/new 0644 0 0", "file x 0644 0 0"));
  EXPECT_EQ(read("--xattr", "o"), "");
}

TEST_F(Merge, FollowsTheSymlinksOfLowerLayersWithinTheImage) {
  merge({{folder("usr/bin"), symlinkTo("bin", "/usr/bin")}, {file("bin/tool", "here")}});
  EXPECT_EQ(read("--cat", "usr/bin/tool"), "here");
}

TEST_F(Merge, AnUpperLayerKeepsDeletionsForOverlayfs) {
  options_.role = LayerRole::Upper;
  merge({{file("etc/.wh.motd"), file(".wh.var"), file("opt/a"), file("opt/.wh..wh..opq")},
         {folder("var"), file("opt/.wh.a")}});
  EXPECT_THAT(listing(), ElementsAre("dir etc 0755 0 0", "nod etc/motd 00 0 0 c 0 0",
                                     "dir opt 0755 0 0", "dir var 0755 0 0"));
  EXPECT_EQ(read("--xattr", "etc"), "trusted.overlay.origin=\n");
  EXPECT_EQ(read("--xattr", "opt"), "trusted.overlay.opaque=y\n");
  EXPECT_EQ(read("--xattr", "var"), "trusted.overlay.opaque=y\n");
}

TEST_F(Merge, TheSameLayersGiveTheSameBytes) {
  const Layer layer = {file("a", std::string(1 << 20, 'a')), file("b/c", "c")};
  merge({layer});
  const std::string first = readFile(image_);
  merge({{}, layer});
  EXPECT_TRUE(readFile(image_) == first);
  merge({});
  EXPECT_THAT(listing(), Not(testing::Contains(HasSubstr("file"))));
}

TEST_F(Merge, RefusesWhatLeadsOut) {
  EXPECT_THAT(refusalOf({{}, {file("a/../../b")}}),
              HasSubstr("layer 2 of 2 is refused: the entry 'a/../../b' leads out"));
  EXPECT_THAT(refusalOf({{hardLinkTo("a", "../b")}}), HasSubstr("leads out"));
  EXPECT_THAT(refusalOf({{hardLinkTo("a", "/etc/shadow")}}), HasSubstr("no file of the image"));
  EXPECT_THAT(refusalOf({{symlinkTo("a", "/etc"), file("a/b")}}), HasSubstr("leads out"));
  EXPECT_THAT(refusalOf({{symlinkTo("a", "../x")}, {file("a/b")}}), HasSubstr("leads out"));
  EXPECT_THAT(refusalOf({{symlinkTo("a", "a"), file("a/b")}}), HasSubstr("loop"));
  EXPECT_THAT(refusalOf({{file("a"), file("a/b")}}), HasSubstr("not a folder"));
  EXPECT_THAT(refusalOf({{file("a/.wh...")}}), HasSubstr("deletes no file"));
}

TEST_F(Merge, LimitsHoldForAllLayersTogether) {
  options_.limits = {.unpackedBytes = 1 << 20, .entries = 3};
  const Member large = file("a", std::string(600 << 10, '\0'));
  EXPECT_THAT(refusalOf({{large}, {large}}), HasSubstr("limit of 1 MiB"));
  EXPECT_THAT(refusalOf({{file("a")}, {file("b/c/d")}}), HasSubstr("limit of 3 entries"));
}

TEST_F(Merge, RefusesATarThatIsCutShort) {
  const fs::path tar = scratch_.path() / "tar";
  writeTar(tar, {file("a", std::string(1 << 20, 'a'))}, ARCHIVE_FILTER_NONE);
  fs::resize_file(tar, 1 << 19);
  EXPECT_THAT([&] { runLoop(mergeLayers({tar}, image_, options_)); },
              testing::ThrowsMessage<Error>(HasSubstr("damaged")));
  EXPECT_FALSE(fs::exists(image_));
}

TEST_F(Merge, Stops) {
  std::stop_source stop;
  options_.stop = stop.get_token();
  stop.request_stop();
  EXPECT_EQ(refusalOf({{file("a")}}), "cancelled");
}

}  // namespace
}  // namespace sandlot::image
