#include "base/watchdog.h"

#include <boost/asio/steady_timer.hpp>

namespace sandlot {

struct Watchdog::State {
  boost::asio::steady_timer timer{loopExecutor()};
  bool fired = false;
};

Watchdog::Watchdog(Deadline deadline, std::function<void()> action)
    : state_(std::make_shared<State>()) {
  state_->timer.expires_at(deadline);
  state_->timer.async_wait([weak = std::weak_ptr(state_), action = std::move(action)](auto) {
    if (const auto state = weak.lock()) {
      state->fired = true;
      action();
    }
  });
}

Watchdog::~Watchdog() = default;

bool Watchdog::fired() const { return state_->fired; }

}  // namespace sandlot
