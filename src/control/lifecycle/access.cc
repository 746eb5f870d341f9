#include "control/lifecycle/access.h"

#include "control/lifecycle/refusals.h"

namespace sandlot::control {
namespace {

using store::State;

bool isInTransition(State state) {
  return !node::isResident(state) && state != State::Suspended && state != State::Stopped &&
         state != State::Failed && state != State::Deleted;
}

// Where its queue leads, if every step succeeds.
State eventualState(const Entry& entry) {
  State state = entry.record.state;
  for (const auto& live : entry.queue) {
    const store::Action action = live->record.action;
    if (isInTransition(state) || node::transitionFor(action, state)) {
      state = node::goalOf(action).value_or(state);
    }
  }
  return state;
}

class SandboxEndpoint final : public link::Endpoint {
 public:
  SandboxEndpoint(std::shared_ptr<Entry> entry, node::Node& node)
      : entry_(std::move(entry)), node_(node) {
    ++entry_->users;
    entry_->noteAccess();
  }

  ~SandboxEndpoint() override {
    --entry_->users;
    entry_->noteAccess();
  }

  Task<std::shared_ptr<link::Channel>> open() override {
    const store::Sandbox& record = entry_->record;
    while (true) {
      if (record.state == State::Running) {
        try {
          co_return co_await node_.openChannel(record.id);
        } catch (const link::Interrupted&) {
          // Its VM has just ended, and the record is about to say so.
        }
      }
      if (record.state != State::Running && !isInTransition(record.state)) {
        throw notRunning(record.id, record.state);
      }
      co_await entry_->changed.wait();
    }
  }

 private:
  std::shared_ptr<Entry> entry_;
  node::Node& node_;
};

}  // namespace

bool isHeadedForRunning(const Entry& entry) {
  return entry.record.state == State::Running || eventualState(entry) == State::Running;
}

bool wakesOnAccess(const Entry& entry) {
  const State state = eventualState(entry);
  return entry.record.expiry && entry.record.expiry->wakeOnAccess &&
         (state == State::Paused || state == State::Suspended);
}

std::shared_ptr<link::Endpoint> endpointOf(std::shared_ptr<Entry> entry, node::Node& node) {
  return std::make_shared<SandboxEndpoint>(std::move(entry), node);
}

}  // namespace sandlot::control
