#include <gmock/gmock.h>

#include "base/scratch_folder.h"
#include "node/builder/selection.h"
#include "node/builder/tree_archive.h"

namespace sandlot::node::build {
namespace {

using image::Flavour;
using link::TreeKind;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

template <typename... Actions>
StagePlan resolve(Flavour flavour, const BuildOrigin& origin, Actions... actions) {
  const image::BuildPlan plan{.flavour = flavour, .stages = {{.steps = {{.action = actions}...}}}};
  StagePlan stage = beginStage(flavour, origin);
  image::ExpansionBudget budget;
  addSteps(stage, plan, 0, budget);
  return stage;
}

const BuildOrigin kBase{.release = {.user = "user"}, .isTemplate = true};

TEST(Instructions, E2bExpandsNamesAndNothingElse) {
  const StagePlan stage =
      resolve(Flavour::E2b, kBase, image::EnvStep{{{"A", "1"}}},
              image::EnvStep{{{"B", "$A ${A}x $Ax $(id) '$A' $5 ${A $"}, {"C", "$HOME${"}}});
  EXPECT_EQ(stage.settings.environment.at("B"), "1 1x  $(id) '1' $5 ${A $");
  EXPECT_EQ(stage.settings.environment.at("C"), "/home/user${");
}

TEST(Instructions, EachFrontStartsAsItsOwnUser) {
  const BuildOrigin image{.release = {.user = "app"}};
  const auto users = [](Flavour flavour, const BuildOrigin& origin) {
    const Settings settings = beginStage(flavour, origin).settings;
    return settings.user + " " + settings.runsAs;
  };
  EXPECT_EQ(users(Flavour::Dockerfile, image), "app app");
  EXPECT_EQ(users(Flavour::Dockerfile, kBase), "root user");
  EXPECT_EQ(users(Flavour::Recipe, image), "root app");
  EXPECT_EQ(users(Flavour::E2b, image), "user user");
}

TEST(Instructions, AVariableCannotGrowWithoutEnd) {
  const image::EnvStep large{{{"A", std::string(100'000, 'a')}}};
  EXPECT_THAT([&] { resolve(Flavour::E2b, kBase, large, image::EnvStep{{{"A", "$A$A"}}}); },
              ThrowsMessage<Error>(testing::AllOf(HasSubstr("step 2"), HasSubstr("128 KiB"))));
}

TEST(Instructions, AllWordsShareOneBudget) {
  const image::EnvStep large{{{"A", std::string(100'000, 'a')}}};
  const image::CopyStep copy{.sources = std::vector<std::string>(1000, "$A"), .destination = "/"};
  EXPECT_THAT([&] { resolve(Flavour::Dockerfile, kBase, large, copy); },
              ThrowsMessage<Error>(HasSubstr("64 MiB")));
}

TEST(Instructions, AnImagesVariablesAreLimitedToo) {
  BuildOrigin origin;
  for (const char* name : {"A", "B", "C"}) origin.release.environment[name].assign(100'000, 'a');
  EXPECT_THAT([&] { beginStage(Flavour::Dockerfile, origin); },
              ThrowsMessage<Error>(HasSubstr("256 KiB")));
}

std::string piece(const link::TreeEntry& entry, std::string_view bytes = {}) {
  return link::encode(link::TreePiece{entry, bytes});
}

class Trees : public testing::Test {
 protected:
  FileSet roundTrip(const std::vector<std::string>& pieces) {
    TreeArchive archive(folder_.path() / "tar", 1 << 20);
    archive.add(pieces);
    archive.finish();
    return spool_.addArchive(folder_.path() / "tar");
  }

  // The names below the destination, after "=" if the one file may take the destination's name.
  std::string select(Flavour flavour, const std::string& source) {
    const FileSet context =
        roundTrip({piece({.path = "dir/a.txt"}), piece({.path = "dir/sub/b.txt"}),
                   piece({.path = "link", .kind = TreeKind::Symlink, .link = "/dir"}),
                   piece({.path = "loop", .kind = TreeKind::Symlink, .link = "loop"})});
    const Copy copy{.sources = {source}, .target = {.single = true}};
    const Selection selection = selectFromContext(copy, flavour, context, spool_);
    std::string names = selection.target.single ? "=" : "";
    for (const auto& [path, file] : selection.files) names += path + " ";
    return names;
  }

  ScratchFolder folder_;
  Spool spool_{folder_.path(), 1 << 20, {}};
};

TEST_F(Trees, DockerFollowsLinksAndMatchesGlobs) {
  EXPECT_EQ(select(Flavour::Dockerfile, "./link/"), "a.txt sub sub/b.txt ");
  EXPECT_EQ(select(Flavour::Dockerfile, "link/*.txt"), "=a.txt ");
  EXPECT_EQ(select(Flavour::Dockerfile, "dir/*"), "a.txt b.txt ");
  EXPECT_EQ(select(Flavour::Dockerfile, "loop"), "=loop ");
  EXPECT_EQ(select(Flavour::Dockerfile, ".npmrc*"), "=");
}

TEST_F(Trees, E2bTakesAllBeforeTheFirstWildcard) {
  EXPECT_EQ(select(Flavour::E2b, "dir/**/*.txt"), "a.txt sub sub/b.txt ");
  EXPECT_EQ(select(Flavour::E2b, "link"), "=link ");
}

TEST_F(Trees, NamesKeepTheirBytesAndDeletionsAreMarked) {
  const std::string name = "caf\xe9" + std::string(200, 'x');
  const FileSet files =
      roundTrip({piece({.path = name, .size = 2}, "a"), link::encode(link::TreePiece{.bytes = "b"}),
                 piece({.path = "d", .kind = TreeKind::Folder, .replaces = true}),
                 piece({.path = "e", .kind = TreeKind::Deleted})});
  EXPECT_THAT(files, ElementsAre(testing::Key(".wh.e"), testing::Key(name), testing::Key("d"),
                                 testing::Key("d/.wh..wh..opq")));
  EXPECT_EQ(spool_.read(files.at(name), 0), "ab");
}

TEST_F(Trees, AGuestThatLiesIsRefused) {
  EXPECT_THROW(roundTrip({piece({.path = "a", .size = 1}, "ab")}), Error);
  EXPECT_THROW(roundTrip({piece({.path = "a", .size = 3}, "ab")}), Error);
  EXPECT_THROW(roundTrip({piece({.path = "a", .size = 3}), piece({.path = "b"})}), Error);
  EXPECT_THROW(roundTrip({piece({.path = "a", .size = uint64_t{1} << 40})}), Error);
  EXPECT_THROW(roundTrip({piece({.path = "../a"})}), Error);
}

}  // namespace
}  // namespace sandlot::node::build
