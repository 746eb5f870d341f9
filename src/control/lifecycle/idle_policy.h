#pragma once

#include "base/json.h"
#include "base/time.h"
#include "store/states.h"

namespace sandlot::control {

// What becomes of a sandbox that nobody uses, stage by stage.
struct IdlePolicy {
  // What puts a stage off. Commands count as accesses, and so does a guest that is busy by itself.
  enum class Activity { Access, Command, Guest };

  struct Stage {
    Activity activity = Activity::Access;
    Duration idleFor{};
    store::Action action = store::Action::Suspend;
    std::optional<Duration> longestExtension;  // By which a busy guest can put it off.
  };

  bool wakesOnAccess = false;
  bool wakesOnCommand = false;
  std::vector<Stage> stages;

  // From an `auto_lifecycle` that the API has checked.
  static IdlePolicy fromJson(const json::object& document);
};

}  // namespace sandlot::control
