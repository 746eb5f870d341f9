#include "guest/limits.h"

#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace sandlot::guest {
namespace {

constexpr uint64_t kMiB = 1 << 20;
constexpr int kAgentNice = -20;
constexpr size_t kWorkerStack = 256 << 10;

uint64_t readSetting(const char* path) {
  return parseNumber<uint64_t>(trim(readFile(path))).value_or(0);
}

// Commands inherit the limits, but neither the priority nor the memory lock.
void favourAgent() {
  const rlimit descriptors{.rlim_cur = 65536, .rlim_max = 1 << 20};
  checked(setrlimit(RLIMIT_NOFILE, &descriptors), "raise the descriptor limit");
  const sched_param none{};
  checked(sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &none), "set the scheduler");
  checked(setpriority(PRIO_PROCESS, 0, kAgentNice), "raise the agent's priority");
  // The limit binds a thread while it has a user's credentials, and would fail its allocations.
  const rlimit unlimited{.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY};
  checked(setrlimit(RLIMIT_MEMLOCK, &unlimited), "raise the limit on locked memory");
  checked(mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT), "lock the agent's memory");
}

// One heap that is not trimmed after every message: page faults are dear under emulation.
void tuneMemory() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 4 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 4 * kMiB);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kWorkerStack);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

}  // namespace

Limits reserveRoom() {
  favourAgent();
  tuneMemory();
  const uint64_t available = numberFieldOf(readFile("/proc/meminfo"), "MemAvailable") * 1024;
  const uint64_t outputBudget = std::clamp(available / 24, 2 * kMiB, 64 * kMiB);
  const uint64_t reserve = std::min(outputBudget + 16 * kMiB, available / 2);
  const uint64_t tasks = std::min(readSetting("/proc/sys/kernel/threads-max"),
                                  readSetting("/proc/sys/kernel/pid_max"));
  const uint64_t pids = tasks - tasks / 8;

  // Each command is a session, so a command with many busy processes does not starve the next.
  writeFile("/proc/sys/kernel/sched_autogroup_enabled", "1");

  const fs::path workload = "/sys/fs/cgroup/workload";
  writeFile(workload.parent_path() / "cgroup.subtree_control", "+memory +pids");
  fs::create_directory(workload);
  writeFile(workload / "memory.max", std::to_string(available - reserve));
  writeFile(workload / "pids.max", std::to_string(pids));
  return {openFile(workload, O_RDONLY | O_DIRECTORY), pids, outputBudget};
}

}  // namespace sandlot::guest
