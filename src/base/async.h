#pragma once

// Coroutines on one event loop. All of the server's state belongs to the loop's thread, so it needs
// no locks, but any of it may change across a co_await. Blocking work goes through offload().
//
// g++ 12 destroys some temporaries in a co_await expression twice: lambdas that capture by value,
// braced aggregates and the results of `?:`. Give those a name first.

// Boost 1.81's awaitable.hpp needs <utility> and does not include it.
// clang-format off
#include <utility>
#include <boost/asio/awaitable.hpp>
// clang-format on

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <vector>

#include "base/error.h"
#include "base/time.h"

namespace sandlot {

template <typename Result = void>
using Task = boost::asio::awaitable<Result>;

// The process's one event loop.
boost::asio::any_io_executor loopExecutor();

// Runs the loop until the task ends, and rethrows its failure. Other tasks stay where they are.
void runLoop(Task<> task);

// Starts a task that nobody awaits. It must own what it uses. A failure is logged.
void spawn(Task<> task);

Task<> sleepFor(Duration duration);

// Runs tasks side by side. Once all have ended, rethrows the first failure.
Task<> allOf(std::vector<Task<>> tasks);

// Waits for SIGINT or SIGTERM and returns its number. From the first call on, they are caught, and
// SIGHUP counts as SIGTERM.
Task<int> stopSignal();

// A condition variable for tasks. Wait in a loop that checks the condition.
class Signal {
 public:
  Signal() = default;
  Signal(const Signal&) = delete;
  Signal& operator=(const Signal&) = delete;
  ~Signal() { notify(); }

  // False if the deadline came first.
  Task<bool> wait(Deadline deadline = kNever);
  // Wakes all who wait now, from the loop and not from inside this call.
  void notify();

 private:
  struct Waiter;
  std::vector<std::weak_ptr<Waiter>> waiters_;
};

// Lets one task at a time through, in the order of their arrival.
class Mutex {
 public:
  using Lock = std::unique_ptr<Mutex, void (*)(Mutex*)>;
  Task<Lock> lock();

 private:
  uint64_t nextTicket_ = 0;
  uint64_t serving_ = 0;
  Signal released_;
};

// Threads for blocking work. They start when first needed.
class Workers {
 public:
  explicit Workers(size_t limit);
  ~Workers();

  static Workers& shared();

  // `work` must capture by reference only. The caller stays suspended until it has run.
  template <typename Work>
  Task<std::invoke_result_t<Work>> run(Work work) {
    static_assert(std::is_trivially_destructible_v<Work>, "capture by reference");
    using Result = std::invoke_result_t<Work>;
    if constexpr (std::is_void_v<Result>) {
      const std::function<void()> job = work;
      co_await execute(job);
    } else {
      std::optional<Result> result;
      const std::function<void()> job = [&] { result.emplace(work()); };
      co_await execute(job);
      co_return std::move(*result);
    }
  }

 private:
  Task<> execute(const std::function<void()>& job);

  struct Pool;
  std::unique_ptr<Pool> pool_;
};

template <typename Work>
auto offload(Work work) {
  return Workers::shared().run(work);
}

// Returns a task's failure instead of throwing it, for clean-up that itself has to wait.
Task<std::optional<Error>> attempt(Task<> task);

}  // namespace sandlot
