#include "node/lifecycle.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

#include "node/ending.h"

namespace sandlot::node {
namespace {

using store::Action;
using store::State;

constexpr State kResting[] = {State::Running, State::Paused, State::Suspended, State::Stopped,
                              State::Failed};

// What a sandbox has on its host, as each step leaves it. It knows nothing of the table.
struct Holdings {
  bool disk = false;
  bool memory = false;
  bool vm = false;
  bool runs = false;

  // Empty if the step has nothing to work on, or would start a second VM or drop processes unasked.
  std::optional<Holdings> after(Step step) const {
    const auto only = [](bool possible, Holdings next) {
      return possible ? std::optional(next) : std::nullopt;
    };
    const Holdings running{true, true, true, true};
    switch (step) {
      case Step::Create: return only(!disk, running);
      case Step::Pause: return only(runs, {true, true, true});
      case Step::Resume: return only(vm && !runs, running);
      case Step::Suspend: return only(vm, {true, true});
      case Step::Restore:
      case Step::RestoreOrBoot: return only(memory && !vm, running);
      case Step::Boot: return only(disk && !memory, running);
      case Step::Stop:
      case Step::Kill: return only(disk, {true});
      case Step::RollBack: return only(disk, {true, true});
      case Step::Delete: return Holdings();
      default: return std::nullopt;
    }
  }
};

bool isAtRest(State state) { return std::ranges::count(kResting, state) > 0; }

// Each number is an action or, beyond those, the death of the VM.
RC_GTEST_PROP(Lifecycle, TheStateAlwaysTellsWhatTheSandboxHas,
              (const std::vector<uint8_t>& events)) {
  constexpr int kActions = static_cast<int>(Action::DisableSnapshots) + 1;
  State state = State::Creating;
  Holdings holdings;
  std::vector<int> choices{static_cast<int>(Action::Create)};
  for (const uint8_t event : events) choices.push_back(event % (kActions + 1));
  for (const int choice : choices) {
    const auto action = static_cast<Action>(choice);
    if (choice == kActions) {
      if (holdings.vm) std::tie(state, holdings) = std::pair(State::Failed, Holdings{true});
    } else if (const auto transition = transitionFor(action, state)) {
      RC_ASSERT(state != State::Deleted);
      RC_ASSERT(!isAtRest(transition->during) && transition->during != State::Deleted);
      const auto next = holdings.after(transition->step);
      RC_ASSERT(next.has_value());
      const bool mayEndProcesses =
          action == Action::Stop || action == Action::Kill || action == Action::Delete;
      RC_ASSERT(!holdings.memory || next->memory || mayEndProcesses);
      holdings = *next;
      state = goalOf(action).value_or(State::Suspended);
      // So a request that is sent again does nothing.
      RC_ASSERT(action == Action::Rollback || !transitionFor(action, state));
    }
    RC_ASSERT(isAtRest(state) == holdings.disk);
    RC_ASSERT(hasMemory(state) == holdings.memory);
    RC_ASSERT(isResident(state) == holdings.vm);
    RC_ASSERT((state == State::Running) == holdings.runs);
  }
}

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
