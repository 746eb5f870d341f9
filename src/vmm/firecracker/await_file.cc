#include "vmm/firecracker/await_file.h"

#include <fmt/format.h>
#include <sys/inotify.h>

#include <array>
#include <map>

#include "base/defer.h"
#include "base/stream.h"

namespace sandlot::vmm::firecracker {
namespace {

// One serves all: a user may have few inotify instances, and closing one takes milliseconds.
struct Watcher {
  FdStream events{Fd(checked(inotify_init1(IN_CLOEXEC), "start inotify"))};
  std::map<int, std::shared_ptr<Signal>> waiters;

  static Watcher& shared() {
    static Watcher* const watcher = [] {
      auto* made = new Watcher();
      spawn(made->pump());
      return made;
    }();
    return *watcher;
  }

  Task<> pump() {
    std::array<char, 4096> buffer;
    while (true) {
      co_await events.read(buffer);
      for (const auto& [watch, changed] : waiters) changed->notify();
    }
  }
};

Task<> notifyAtEnd(std::shared_ptr<Process> process, std::shared_ptr<Signal> changed) {
  co_await process->wait();
  changed->notify();
}

}  // namespace

Task<> awaitFile(fs::path file, std::shared_ptr<Process> process, Duration patience) {
  Watcher& watcher = Watcher::shared();
  const int inotify = watcher.events.descriptor();
  const int watch =
      checked(inotify_add_watch(inotify, file.parent_path().c_str(), IN_CREATE), "watch a folder");
  const auto changed = watcher.waiters[watch] = std::make_shared<Signal>();
  const Defer stopWatching([&] {
    watcher.waiters.erase(watch);
    inotify_rm_watch(inotify, watch);
  });
  spawn(notifyAtEnd(process, changed));

  const Deadline deadline = after(patience);
  // On the loop, or an event could come between the look and the wait. The folder is new, and so is
  // in the kernel's cache.
  while (!fs::exists(fs::symlink_status(file))) {
    if (process->ended()) {
      const std::string how = co_await process->wait();
      throw Error(Code::Internal, fmt::format("Firecracker {} as it started", how));
    }
    if (Deadline::clock::now() >= deadline) {
      throw Error(Code::Internal,
                  fmt::format("Firecracker did not start in {} seconds", wholeSeconds(patience)));
    }
    co_await changed->wait(deadline);
  }
}

}  // namespace sandlot::vmm::firecracker
