#pragma once

#include "base/enum_names.h"

// The lifecycle's words. What leads where is in node/lifecycle.cc.
namespace sandlot::store {

enum class State {
  Creating,
  Starting,
  Running,
  Pausing,
  Paused,
  Resuming,
  Suspending,
  Suspended,
  Restoring,
  Migrating,
  Stopping,
  Stopped,
  Failed,
  Deleting,
  Deleted,
};
inline constexpr auto kStateNames = enumNames<State>(
    "creating", "starting", "running", "pausing", "paused", "resuming", "suspending", "suspended",
    "restoring", "migrating", "stopping", "stopped", "failed", "deleting", "deleted");

enum class Action {
  Create,
  Update,
  Pause,
  Resume,
  Suspend,
  Restore,
  Wake,
  Stop,
  Kill,
  Start,
  Delete,
  Snapshot,
  Checkpoint,
  Fork,
  Rollback,
  EnableSnapshots,
  DisableSnapshots,
};
inline constexpr auto kActionNames =
    enumNames<Action>("create", "update", "pause", "resume", "suspend", "restore", "wake", "stop",
                      "kill", "start", "delete", "snapshot", "checkpoint", "fork", "rollback",
                      "enable_snapshots", "disable_snapshots");

}  // namespace sandlot::store
