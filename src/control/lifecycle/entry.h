#pragma once

#include <deque>
#include <memory>

#include "control/lifecycle/use.h"
#include "store/operations.h"
#include "store/sandboxes.h"

namespace sandlot::control {

// An operation that has not ended, or has only just.
struct LiveOperation {
  store::Operation record;
  Signal changed;
  bool isGone = false;  // It has gone on to another node, with its sandbox.
};

// A sandbox as the server holds it. Its record is changed here first and saved after.
struct Entry {
  store::Sandbox record;
  // The first one is running, or about to.
  std::deque<std::shared_ptr<LiveOperation>> queue;
  // Keeps the queue in the order in which its operations were recorded.
  Mutex accepting;
  // Held while the state is being changed, by an operation or by news from the node.
  Mutex changing;
  // Notified when the state, the queue or the deadline changes.
  Signal changed;

  size_t users = 0;     // Requests and streams that keep it from being idle.
  size_t commands = 0;  // Those of them that are commands.
  Time guestBusyAt;
  bool timed = false;      // Whether a task watches its deadline.
  bool scheduled = false;  // Whether one takes its periodic snapshots.
  uint64_t rollbacks = 0;

  bool isLeaving = false;  // A drain is moving it, and requests wait for the outcome.
  bool isGone = false;     // Another node has it now.

  // Puts the deadline at least that far from now, if the sandbox has one.
  void extendDeadline(Duration timeout) {
    if (record.expiresAt) record.expiresAt = std::max(*record.expiresAt, now() + timeout);
  }
  void noteAccess(Use use = Use::Access) {
    if (record.expiresAt && record.expiry->renewedByAccess) extendDeadline(record.expiry->timeout);
    if (record.state != store::State::Running) return;
    record.accessedAt = now();
    if (use == Use::Command) record.commandedAt = now();
  }

  void noteOngoingUse() {
    if (users > 0) noteAccess(commands > 0 ? Use::Command : Use::Access);
  }

  void restartIdleClocks() { record.accessedAt = record.commandedAt = now(); }
};

}  // namespace sandlot::control
