#include "vmm/jail.h"

#include <gmock/gmock.h>

#include "base/scratch_folder.h"
#include "vmm/launch.h"
#include "vmm/qemu/syscall_filter.h"

namespace sandlot::vmm {
namespace {

using testing::HasSubstr;
using testing::Not;

// A shell stands in for a VMM that its guest has taken over.
class ConfinementTest : public testing::TestWithParam<Confinement> {
 protected:
  void SetUp() override {
    for (const char* name : {"disk", "layer", "neighbour"}) writeFile(folder() / name, name);
    try {
      if (const std::string said = run("echo works"); said != "works\n") GTEST_SKIP() << said;
    } catch (const Error& error) {
      GTEST_SKIP() << "this host cannot confine that way: " << error.what();
    }
  }

  const fs::path& folder() const { return scratch_.path(); }

  std::string run(const std::string& script) const {
    const auto jail = Jail::make(
        GetParam(),
        {{"/usr"}, {"/lib"}, {"/lib64"}, {folder() / "disk", true}, {folder() / "layer"}});
    const qemu::SyscallFilter filter;
    Pipe pipe = Pipe::make();
    const Launch plan{.arguments = {"/usr/bin/bash", "-c", "cd \"$0\"; " + script, folder()},
                      .console = pipe.writer.get(),
                      .namespaces = jail->namespaces(),
                      .confine = [&](int channel) {
                        const char* failure = jail->enter();
                        return failure != nullptr ? failure : filter.install(channel);
                      }};
    const Launched launched = launch(plan, [](const ProcessIdentity&) {});
    pipe.writer.close();
    std::string output = pipe.reader.readToEnd();
    runLoop(endProcess(launched.process));
    return output;
  }

  ScratchFolder scratch_;
};

TEST_P(ConfinementTest, ReachesItsOwnFilesAndNoOthers) {
  EXPECT_EQ(run("printf ' changed' >> disk; cat disk layer"), "disk changedlayer");
  EXPECT_THAT(run("cat neighbour && echo leaked"), Not(HasSubstr("leaked")));
  EXPECT_THAT(run("cat /etc/passwd && echo leaked"), Not(HasSubstr("leaked")));
  run("echo planted > new");
  EXPECT_FALSE(fs::exists(folder() / "new"));
}

TEST_P(ConfinementTest, CannotChangeASharedFile) {
  const auto permissions = fs::status(folder() / "layer").permissions();
  run("chmod 777 layer; echo x >> layer; truncate -s 0 layer; rm -f layer");
  EXPECT_EQ(readFile(folder() / "layer"), "layer");
  EXPECT_EQ(fs::status(folder() / "layer").permissions(), permissions);
}

TEST_P(ConfinementTest, HasNoSocketsAndSignalsNobody) {
  EXPECT_THAT(run("echo > /dev/tcp/127.0.0.1/0"), HasSubstr("Operation not permitted"));
  EXPECT_THAT(run("kill -0 " + std::to_string(getpid())), HasSubstr("Operation not permitted"));
}

INSTANTIATE_TEST_SUITE_P(, ConfinementTest,
                         testing::Values(Confinement::Namespaces, Confinement::Landlock),
                         [](const auto& info) {
                           return std::string(kConfinementNames[info.param]);
                         });

}  // namespace
}  // namespace sandlot::vmm
