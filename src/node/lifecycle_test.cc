#include "node/lifecycle.h"

#include <gtest/gtest.h>

#include "node/ending.h"

namespace sandlot::node {
namespace {

using store::Action;
using store::State;

constexpr State kResting[] = {State::Running, State::Paused, State::Suspended, State::Stopped,
                              State::Failed};

TEST(Lifecycle, NoRestingStateIsADeadEnd) {
  for (const State state : kResting) {
    EXPECT_TRUE(transitionFor(Action::Delete, state));
    EXPECT_TRUE(state == State::Running || transitionFor(Action::Wake, state) ||
                transitionFor(Action::Start, state));
  }
}

TEST(Lifecycle, AWakeNeverBoots) {
  EXPECT_FALSE(transitionFor(Action::Wake, State::Stopped));
  EXPECT_FALSE(transitionFor(Action::Wake, State::Failed));
  EXPECT_EQ(transitionFor(Action::Wake, State::Suspended).value().step, Step::Restore);
}

TEST(Ending, TheKernelsWordOutweighsTheVmms) {
  EXPECT_EQ(endingOf("[1.0] reboot: Power down\r\n", "exited with status 0").state, State::Stopped);
  EXPECT_EQ(
      endingOf("[1.0] Kernel panic - not syncing: x\r\ntrace", "exited with status 0").message,
      "the guest crashed: 'Kernel panic - not syncing: x'");
  EXPECT_EQ(endingOf("", "was killed by SIGKILL").reason, "vmm_exited");
}

}  // namespace
}  // namespace sandlot::node
