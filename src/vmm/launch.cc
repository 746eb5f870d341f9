#include "vmm/launch.h"

#include <linux/sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/defer.h"
#include "vmm/cgroups.h"

namespace sandlot::vmm {
namespace {

constexpr int kRecordFormat = 1;
constexpr std::string_view kRecordName = "vm.json";

[[noreturn]] void failInChild(const char* action) {
  const char* parts[] = {"sandlot: cannot ", action, ": ", strerrordesc_np(errno), "\n"};
  for (const char* part : parts) {
    if (write(STDERR_FILENO, part, strlen(part)) < 0) break;
  }
  _exit(127);
}

// Makes sources[n] descriptor n, and closes all others.
void arrangeDescriptors(std::vector<int>& sources) {
  const int count = static_cast<int>(sources.size());
  const int spare = std::max(count, std::ranges::max(sources) + 1);
  for (int& source : sources) source = fcntl(source, F_DUPFD, spare);
  for (int target = 0; target < count; ++target) {
    if (dup2(sources[target], target) < 0) failInChild("pass a descriptor");
  }
  close_range(count, ~0U, 0);
}

[[noreturn]] void runChild(const Launch& plan, std::vector<int>& sources, char* const* arguments) {
  // First, or two waiting children would keep each other's channel open after a server's crash.
  arrangeDescriptors(sources);
  const int channel = static_cast<int>(sources.size()) - 1;
  fcntl(channel, F_SETFD, FD_CLOEXEC);
  setsid();
  for (const int number : {SIGINT, SIGTERM, SIGPIPE}) signal(number, SIG_DFL);
  // A core dump would hold the guest's memory.
  const rlimit none{0, 0};
  setrlimit(RLIMIT_CORE, &none);

  char released = 0;
  if (TEMP_FAILURE_RETRY(read(channel, &released, 1)) != 1) _exit(127);
  if (const char* failure = plan.confine ? plan.confine(channel) : nullptr) failInChild(failure);
  char* const noEnvironment[] = {nullptr};
  execve(arguments[0], arguments, noEnvironment);
  failInChild("run the VMM");
}

pid_t cloneProcess(const Launch& plan, int& pidfd) {
  // Containers often refuse clone3, so it is kept for what only it can do.
  if (plan.cgroup.empty()) {
    return static_cast<pid_t>(
        syscall(SYS_clone, plan.namespaces | CLONE_PIDFD | SIGCHLD, nullptr, &pidfd, nullptr, 0));
  }
  const Fd cgroup = openFile(plan.cgroup, O_PATH | O_DIRECTORY);
  clone_args arguments{.flags = plan.namespaces | CLONE_PIDFD | CLONE_INTO_CGROUP,
                       .pidfd = reinterpret_cast<uintptr_t>(&pidfd),
                       .exit_signal = SIGCHLD,
                       .cgroup = static_cast<uint64_t>(cgroup.get())};
  return static_cast<pid_t>(syscall(SYS_clone3, &arguments, sizeof arguments));
}

}  // namespace

std::optional<MachineRecord> MachineRecord::read(const fs::path& folder) {
  // A power cut can leave the file empty.
  std::error_code absent;
  if (fs::file_size(folder / kRecordName, absent) == 0) return std::nullopt;
  const auto document = readDocument(folder / kRecordName, kRecordFormat);
  if (!document) return std::nullopt;
  return MachineRecord{Platform::fromJson(document->at("platform")),
                       {get<pid_t>(*document, "pid"), getText(*document, "start")},
                       getText(*document, "cgroup"),
                       document->at("details").as_object()};
}

void MachineRecord::move(const fs::path& from, const fs::path& to) {
  fs::rename(from / kRecordName, to / kRecordName);
}

void MachineRecord::write(const fs::path& folder) const {
  // No VMM outlasts a power cut, so neither need its record.
  writeDocument(folder / kRecordName, kRecordFormat,
                {{"platform", platform.toJson()},
                 {"pid", process.pid},
                 {"start", process.start},
                 {"cgroup", cgroup.string()},
                 {"details", details}},
                Durability::Crash);
}

void MachineRecord::erase(const fs::path& folder) const {
  removeCgroup(cgroup);
  removeQuietly(folder / kRecordName);
}

Launched launch(const Launch& plan, const std::function<void(const ProcessIdentity&)>& record) {
  int ends[2];
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "make a socket pair");
  Fd channel(ends[0]);
  Fd childChannel(ends[1]);
  const Fd null = openFile("/dev/null");
  std::vector<int> sources{null.get(), plan.console, plan.console};
  sources.insert(sources.end(), plan.descriptors.begin(), plan.descriptors.end());
  sources.push_back(childChannel.get());
  const auto arguments = execArray(plan.arguments);

  int pidfd = -1;
  const pid_t pid = checked(cloneProcess(plan, pidfd), "start the VMM");
  if (pid == 0) runChild(plan, sources, arguments.data());

  childChannel.close();
  auto process = std::make_shared<Process>(pid, Fd(pidfd));
  Defer abandon([&] {
    process->signal(SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
  });
  record(ProcessIdentity::of(pid).value());
  channel.write("!");
  abandon.dismiss();
  return {std::move(process), std::move(channel)};
}

Task<> endProcess(std::shared_ptr<Process> process) {
  if (!process) co_return;
  process->signal(SIGKILL);
  co_await process->wait();
}

Task<> destroyIfFails(Machine& machine, Task<> steps) {
  const auto failure = co_await attempt(std::move(steps));
  if (!failure) co_return;
  co_await machine.destroy();
  throw Error(*failure);
}

}  // namespace sandlot::vmm
