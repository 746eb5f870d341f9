#include "cli/job.h"

namespace sandlot::cli {

struct Job::State {
  bool ended = false;
  std::optional<Error> failure;
};

namespace {

// timeout(1) signals its child and then the whole group, which is one request and not two.
constexpr Duration kRepeatWindow = 100ms;

struct News {
  std::deque<int> signals;
  Signal arrived;
};

News& news() {
  static auto* const instance = new News;
  return *instance;
}

Task<> collectSignals() {
  for (Deadline quietUntil;;) {
    const int number = co_await stopSignal();
    if (after(0s) < quietUntil) continue;
    quietUntil = after(kRepeatWindow);
    news().signals.push_back(number);
    news().arrived.notify();
  }
}

Task<> track(Task<> task, std::shared_ptr<Job::State> state) {
  state->failure = co_await attempt(std::move(task));
  state->ended = true;
  news().arrived.notify();
}

}  // namespace

void catchStopSignals() { spawn(collectSignals()); }

Job::Job(Task<> task) : state_(std::make_shared<State>()) { spawn(track(std::move(task), state_)); }

bool Job::hasEnded() const { return state_->ended; }

Task<int> Job::wait(Deadline deadline) {
  for (bool inTime = true; inTime && !state_->ended;) {
    if (!news().signals.empty()) {
      const int number = news().signals.front();
      news().signals.pop_front();
      co_return number;
    }
    inTime = co_await news().arrived.wait(deadline);
  }
  if (state_->failure) throw Error(*state_->failure);
  co_return 0;
}

}  // namespace sandlot::cli
