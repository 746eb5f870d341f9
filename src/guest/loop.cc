#include "guest/loop.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <map>
#include <span>
#include <unordered_map>

#include "base/error.h"

namespace sandlot::guest {
namespace {

struct Loop {
  int poller = checked(epoll_create1(EPOLL_CLOEXEC), "make an epoll set");
  uint64_t lastId = 0;
  std::unordered_map<uint64_t, Action> watches;
  std::map<std::pair<Deadline, uint64_t>, Action> timers;
};

Loop& loop() {
  static auto* const instance = new Loop;
  return *instance;
}

int sleepMilliseconds() {
  if (loop().timers.empty()) return -1;
  const auto left = loop().timers.begin()->first.first - std::chrono::steady_clock::now();
  return static_cast<int>(
      std::clamp<int64_t>(std::chrono::ceil<std::chrono::milliseconds>(left).count(), 0, INT_MAX));
}

void fireTimers() {
  auto& timers = loop().timers;
  while (!timers.empty() && timers.begin()->first.first <= std::chrono::steady_clock::now()) {
    guarded(timers.extract(timers.begin()).mapped());
  }
}

}  // namespace

Watch::Watch(int descriptor, uint32_t events, Action ready)
    : descriptor_(descriptor), id_(++loop().lastId) {
  epoll_event event{.events = events, .data = {.u64 = id_}};
  checked(epoll_ctl(loop().poller, EPOLL_CTL_ADD, descriptor, &event), "watch a descriptor");
  loop().watches.emplace(id_, std::move(ready));
}

Watch::~Watch() {
  epoll_ctl(loop().poller, EPOLL_CTL_DEL, descriptor_, nullptr);
  loop().watches.erase(id_);
}

Timer::Timer(Duration delay, Action due) : key_(after(delay), ++loop().lastId) {
  loop().timers.emplace(key_, std::move(due));
}

Timer::~Timer() { loop().timers.erase(key_); }

void runLoop(const Action& settle) {
  std::array<epoll_event, 64> events{};
  while (true) {
    guarded(settle);
    const int count = epoll_wait(loop().poller, events.data(), events.size(), sleepMilliseconds());
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      const auto watch = loop().watches.find(event.data.u64);
      // It runs as a copy, because it may end its own watch.
      if (watch != loop().watches.end()) guarded(Action(watch->second));
    }
    fireTimers();
  }
}

void guarded(const Action& action) {
  try {
    action();
  } catch (const std::exception& failure) {
    report(failure.what());
  }
}

void report(std::string_view message) {
  fprintf(stderr, "sandlot-agent: %.*s\n", static_cast<int>(message.size()), message.data());
}

}  // namespace sandlot::guest
