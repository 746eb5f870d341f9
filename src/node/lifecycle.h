#pragma once

#include <optional>

#include "store/states.h"

namespace sandlot::node {

// What a node does to a sandbox.
enum class Step {
  Create,
  Pause,
  Resume,
  Suspend,
  Restore,
  RestorePaused,
  RestoreOrBoot,
  Boot,
  Stop,
  Kill,
  RollBack,
  RollBackAndRun,
  Delete
};

struct Transition {
  Step step;
  store::State during;
};

// The state that the action asks for. One that leaves the state alone has none, nor has a rollback.
std::optional<store::State> goalOf(store::Action action);

// Empty if the action cannot be taken from that state.
std::optional<Transition> transitionFor(store::Action action, store::State from);

// Whether a sandbox that rests in this state has a VM.
inline bool isResident(store::State state) {
  return state == store::State::Running || state == store::State::Paused;
}

// Whether it has processes, running or not, that a snapshot or a fork can take along.
inline bool hasMemory(store::State state) {
  return isResident(state) || state == store::State::Suspended;
}

}  // namespace sandlot::node
