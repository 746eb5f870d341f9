#include "cli/bench/host_usage.h"

#include <fmt/format.h>

#include <ctime>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace sandlot::cli {
namespace {

double rollupMib(pid_t pid, std::string_view field) {
  const std::string rollup = readFile(fmt::format("/proc/{}/smaps_rollup", pid));
  return static_cast<double>(numberFieldOf(rollup, field)) / 1024;
}

}  // namespace

double residentMib(pid_t pid) { return rollupMib(pid, "Rss"); }

double proportionalMib(pid_t pid) { return rollupMib(pid, "Pss"); }

double cpuMilliseconds(pid_t pid) {
  clockid_t clock = 0;
  if (const int failure = clock_getcpuclockid(pid, &clock)) {
    throwSystemError("find a process's clock", failure);
  }
  timespec used{};
  checked(clock_gettime(clock, &used), "read a process's clock");
  return static_cast<double>(used.tv_sec) * 1e3 + static_cast<double>(used.tv_nsec) / 1e6;
}

double wakeUps(pid_t pid) {
  unsigned long count = 0;
  for (const auto& thread : fs::directory_iterator(fmt::format("/proc/{}/task", pid))) {
    const std::string status = readFileIfPresent(thread.path() / "status").value_or("");
    count += numberFieldOf(status, "voluntary_ctxt_switches");
  }
  return static_cast<double>(count);
}

}  // namespace sandlot::cli
