#include "base/async.h"

#include <gmock/gmock.h>

#include <thread>

namespace sandlot {
namespace {

Task<> takeTurn(Mutex& mutex, std::vector<int>& steps, int number) {
  const auto lock = co_await mutex.lock();
  steps.push_back(number);
  co_await offload([] {});
  steps.push_back(-number);
}

TEST(Mutex, ServesTasksOneAtATimeInOrder) {
  Mutex mutex;
  std::vector<int> steps;
  std::vector<Task<>> tasks;
  for (int number = 1; number <= 3; ++number) tasks.push_back(takeTurn(mutex, steps, number));
  runLoop(allOf(std::move(tasks)));
  EXPECT_THAT(steps, testing::ElementsAre(1, -1, 2, -2, 3, -3));
}

TEST(Offload, RunsElsewhereAndCarriesFailuresBack) {
  runLoop([]() -> Task<> {
    const auto thread = co_await offload([] { return std::this_thread::get_id(); });
    EXPECT_NE(thread, std::this_thread::get_id());
    const auto failure = co_await attempt(offload([] { throwSystemError("write", ENOSPC); }));
    EXPECT_EQ(failure.value().code(), Code::CapacityUnavailable);
  }());
}

TEST(Signal, TellsADeadlineFromANotification) {
  runLoop([]() -> Task<> {
    Signal signal;
    bool notified = co_await signal.wait(after(1ms));
    EXPECT_FALSE(notified);
    spawn([](Signal& target) -> Task<> {
      co_await offload([] {});
      target.notify();
    }(signal));
    notified = co_await signal.wait();
    EXPECT_TRUE(notified);
  }());
}

}  // namespace
}  // namespace sandlot
