#include "control/lifecycle/access.h"

#include "control/lifecycle/changes.h"
#include "control/lifecycle/idle_policy.h"
#include "control/lifecycle/refusals.h"
#include "control/snapshots/arguments.h"

namespace sandlot::control {
namespace {

using store::State;

bool isInTransition(State state) {
  return !node::isResident(state) && !isAtRest(state) && state != State::Deleted;
}

// Where its queue leads, if every step succeeds.
State eventualState(const Entry& entry) {
  State state = entry.record.state;
  for (const auto& live : entry.queue) {
    const store::Action action = live->record.action;
    if (isInTransition(state) || node::transitionFor(action, state)) {
      state = node::goalOf(action).value_or(state);
    }
    if (action == store::Action::Rollback && !live->record.ended() && state != State::Deleted) {
      const bool restarts = get<bool>(live->record.arguments, snapshot_keys::kRestart);
      state = restarts ? State::Running : State::Suspended;
    }
  }
  return state;
}

Error rolledBack() {
  return Error(Code::FailedPrecondition, "the sandbox was rolled back, which ended this request")
      .with("reason", "rolled_back");
}

// The guest may have acted on the request, so a gateway must not repeat it.
Error cutByMove() {
  return {Code::ServiceUnavailable, "the sandbox moved to another node during this request"};
}

class SandboxEndpoint final : public link::Endpoint {
 public:
  SandboxEndpoint(std::shared_ptr<Entry> entry, node::Node& node, Use use)
      : entry_(std::move(entry)), node_(node), use_(use) {
    ++entry_->users;
    if (use_ == Use::Command) ++entry_->commands;
    entry_->noteAccess(use_);
  }

  ~SandboxEndpoint() override {
    --entry_->users;
    if (use_ == Use::Command) --entry_->commands;
    entry_->noteAccess(use_);
  }

  Task<std::shared_ptr<link::Channel>> open() override {
    const store::Sandbox& record = entry_->record;
    while (true) {
      if (entry_->isGone) throw timeline_ ? cutByMove() : store::movedAway(record.id);
      if (record.state == State::Running) {
        if (!timeline_) timeline_ = entry_->rollbacks;
        if (timeline_ != entry_->rollbacks) throw rolledBack();
        try {
          co_return co_await node_.openChannel(record.id);
        } catch (const link::Interrupted&) {
          // Its VM has just ended, and the record is about to say so.
        }
      }
      if (record.state != State::Running && !isInTransition(record.state) && !entry_->isLeaving) {
        throw notRunning(record.id, record.state);
      }
      co_await entry_->changed.wait();
    }
  }

 private:
  std::shared_ptr<Entry> entry_;
  node::Node& node_;
  Use use_;
  // A request is sent again after a wake, but must not be to a guest that has forgotten it.
  std::optional<uint64_t> timeline_;
};

class UnnoticedEndpoint final : public link::Endpoint {
 public:
  UnnoticedEndpoint(std::string id, node::Node& node) : id_(std::move(id)), node_(node) {}

  Task<std::shared_ptr<link::Channel>> open() override {
    try {
      co_return co_await node_.openChannel(id_);
    } catch (const link::Interrupted&) {
      throw notRunning(id_, State::Stopped);
    }
  }

 private:
  std::string id_;
  node::Node& node_;
};

}  // namespace

bool isHeadedForRunning(const Entry& entry) {
  return entry.record.state == State::Running || eventualState(entry) == State::Running ||
         (entry.isLeaving && entry.record.stateBeforeShutdown == State::Running);
}

bool wakesFor(const Entry& entry, Use use) {
  const State state = eventualState(entry);
  if (state != State::Paused && state != State::Suspended) return false;
  if (entry.record.expiry) return entry.record.expiry->wakeOnAccess;
  const IdlePolicy policy = IdlePolicy::fromJson(entry.record.autoLifecycle);
  return use == Use::Command ? policy.wakesOnCommand : policy.wakesOnAccess;
}

std::shared_ptr<link::Endpoint> endpointOf(std::shared_ptr<Entry> entry, node::Node& node,
                                           Use use) {
  return std::make_shared<SandboxEndpoint>(std::move(entry), node, use);
}

std::shared_ptr<link::Endpoint> unnoticedEndpointOf(std::string id, node::Node& node) {
  return std::make_shared<UnnoticedEndpoint>(std::move(id), node);
}

}  // namespace sandlot::control
