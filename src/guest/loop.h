#pragma once

#include <sys/epoll.h>

#include <cstdint>
#include <functional>

#include "base/time.h"

// The agent's event loop. Its state belongs to this one thread. With nothing to do, it never wakes.
namespace sandlot::guest {

using Action = std::function<void()>;

// Calls `ready` whenever epoll reports the descriptor. It must end before the descriptor is closed.
class Watch {
 public:
  Watch(int descriptor, uint32_t events, Action ready);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

 private:
  int descriptor_;
  uint64_t id_;
};

// Calls `due` once, unless it is destroyed first. Time stands still while the VM does.
class Timer {
 public:
  Timer(Duration delay, Action due);
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer();

 private:
  std::pair<Deadline, uint64_t> key_;
};

// `settle` runs before each sleep.
[[noreturn]] void runLoop(const Action& settle);

// Runs the action and reports what it throws, since PID 1 must outlive any one failure.
void guarded(const Action& action);

// Writes a line to the console.
void report(std::string_view message);

}  // namespace sandlot::guest
