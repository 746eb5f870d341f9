#include "guest/workers.h"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "guest/pacing.h"

namespace sandlot::guest {
namespace {

constexpr size_t kMaxThreads = 16;
// Above users' processes, below the loop.
constexpr int kWorkerNice = -10;

struct Job {
  Action work;
  std::function<void(std::exception_ptr)> done;
  std::exception_ptr failure;
};

class Pool {
 public:
  void submit(Job job) {
    {
      const std::lock_guard lock(mutex_);
      if (waiting_.size() >= idle_ && threads_ < kMaxThreads) addThread();
      waiting_.push_back(std::move(job));
    }
    queued_.notify_one();
  }

 private:
  void addThread() {
    takePrecedence();
    try {
      std::thread([this] { serve(); }).detach();
      ++threads_;
    } catch (const std::system_error&) {
      if (threads_ == 0) throw;
    }
  }

  void serve() {
    setpriority(PRIO_PROCESS, gettid(), kWorkerNice);
    std::unique_lock lock(mutex_);
    while (true) {
      ++idle_;
      queued_.wait(lock, [&] { return !waiting_.empty(); });
      --idle_;
      std::list<Job> mine;
      mine.splice(mine.end(), waiting_, waiting_.begin());
      lock.unlock();
      try {
        mine.front().work();
      } catch (const std::exception&) {
        mine.front().failure = std::current_exception();
      }
      lock.lock();
      finished_.splice(finished_.end(), mine);
      lock.unlock();
      eventfd_write(bell_, 1);
      lock.lock();
    }
  }

  void collect() {
    eventfd_t rings = 0;
    eventfd_read(bell_, &rings);
    std::unique_lock lock(mutex_);
    const std::list<Job> finished = std::exchange(finished_, {});
    lock.unlock();
    for (const Job& job : finished) job.done(job.failure);
  }

  std::mutex mutex_;
  std::condition_variable queued_;
  std::list<Job> waiting_;
  std::list<Job> finished_;
  size_t threads_ = 0;
  size_t idle_ = 0;
  int bell_ = checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event descriptor");
  Watch watch_{bell_, EPOLLIN, [this] { collect(); }};
};

}  // namespace

void offload(Action work, std::function<void(std::exception_ptr)> done) {
  static auto* const pool = new Pool;
  pool->submit({std::move(work), std::move(done), nullptr});
}

}  // namespace sandlot::guest
