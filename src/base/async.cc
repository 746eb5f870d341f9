#include "base/async.h"

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include "base/log.h"

namespace sandlot {
namespace {

namespace asio = boost::asio;

// Never destroyed: tasks that are still suspended at exit refer to objects that are gone by then.
asio::io_context& loop() {
  static auto* const context = new asio::io_context(1);
  return *context;
}

void start(Task<> task, std::function<void(std::exception_ptr)> ended) {
  asio::co_spawn(loop(), std::move(task), std::move(ended));
}

}  // namespace

asio::any_io_executor loopExecutor() { return loop().get_executor(); }

void runLoop(Task<> task) {
  std::signal(SIGPIPE, SIG_IGN);
  std::exception_ptr failure;
  start(std::move(task), [&](std::exception_ptr exception) {
    failure = std::move(exception);
    loop().stop();
  });
  loop().restart();
  loop().run();
  if (failure) std::rethrow_exception(failure);
}

void spawn(Task<> task) {
  start(std::move(task), [](const std::exception_ptr& exception) {
    if (exception) log::error("a background task failed: {}", Error::from(exception).what());
  });
}

Task<> sleepFor(Duration duration) {
  Signal never;
  co_await never.wait(after(duration));
}

Task<> allOf(std::vector<Task<>> tasks) {
  size_t running = tasks.size();
  std::exception_ptr failure;
  Signal ended;
  for (auto& task : tasks) {
    start(std::move(task), [&](std::exception_ptr exception) {
      if (!failure) failure = std::move(exception);
      --running;
      ended.notify();
    });
  }
  while (running > 0) co_await ended.wait();
  if (failure) std::rethrow_exception(failure);
}

Task<int> stopSignal() {
  static auto* const signals = [] {
    const bool underNohup = std::signal(SIGHUP, [](int) { std::raise(SIGTERM); }) == SIG_IGN;
    if (underNohup) std::signal(SIGHUP, SIG_IGN);
    return new asio::signal_set(loop(), SIGINT, SIGTERM);
  }();
  co_return co_await signals->async_wait(asio::use_awaitable);
}

Task<std::optional<Error>> attempt(Task<> task) {
  try {
    co_await std::move(task);
  } catch (const std::exception&) {
    co_return Error::current();
  }
  co_return std::nullopt;
}

struct Signal::Waiter {
  asio::steady_timer timer{loop()};
  bool notified = false;
};

Task<bool> Signal::wait(Deadline deadline) {
  const auto waiter = std::make_shared<Waiter>();
  std::erase_if(waiters_, [](const auto& earlier) { return earlier.expired(); });
  waiters_.push_back(waiter);
  waiter->timer.expires_at(deadline);
  co_await waiter->timer.async_wait(asio::as_tuple(asio::use_awaitable));
  co_return waiter->notified;
}

void Signal::notify() {
  for (const auto& entry : std::exchange(waiters_, {})) {
    if (const auto waiter = entry.lock()) {
      waiter->notified = true;
      waiter->timer.cancel();
    }
  }
}

Task<Mutex::Lock> Mutex::lock() {
  const uint64_t ticket = nextTicket_++;
  while (serving_ != ticket) co_await released_.wait();
  co_return Lock(this, [](Mutex* mutex) {
    ++mutex->serving_;
    mutex->released_.notify();
  });
}

// Asio's own pool starts all its threads at once, which an idle server should not pay for.
struct Workers::Pool {
  size_t limit;
  std::mutex mutex;
  std::condition_variable_any queued;
  std::deque<std::function<void()>> jobs;
  size_t idle = 0;
  std::vector<std::jthread> threads;

  void submit(std::function<void()> job) {
    const std::lock_guard lock(mutex);
    if (jobs.size() >= idle && threads.size() < limit) {
      threads.emplace_back([this](const std::stop_token& stop) { serve(stop); });
    }
    jobs.push_back(std::move(job));
    queued.notify_one();
  }

  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex);
    while (true) {
      ++idle;
      if (!queued.wait(lock, stop, [&] { return !jobs.empty(); })) return;
      --idle;
      const auto job = std::move(jobs.front());
      jobs.pop_front();
      lock.unlock();
      job();
      lock.lock();
    }
  }
};

Workers::Workers(size_t limit) : pool_(std::make_unique<Pool>()) { pool_->limit = limit; }

Workers::~Workers() = default;

Workers& Workers::shared() {
  static auto* const workers = new Workers(32);
  return *workers;
}

Task<> Workers::execute(const std::function<void()>& job) {
  std::exception_ptr failure;
  Signal done;
  pool_->submit([&] {
    try {
      job();
    } catch (...) {
      failure = std::current_exception();
    }
    asio::post(loop(), [&done] { done.notify(); });
  });
  co_await done.wait();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace sandlot
