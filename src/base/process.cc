#include "base/process.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/defer.h"
#include "base/stream.h"
#include "base/text.h"

namespace sandlot {
namespace {

Fd openPidfd(pid_t pid) { return Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))); }

std::string reap(idtype_t kind, id_t id) {
  siginfo_t info{};
  if (TEMP_FAILURE_RETRY(waitid(kind, id, &info, WEXITED)) < 0) return "ended";
  if (info.si_code == CLD_EXITED) return fmt::format("exited with status {}", info.si_status);
  const char* name = sigabbrev_np(info.si_status);
  return name != nullptr ? fmt::format("was killed by SIG{}", name) : "was killed";
}

}  // namespace

std::optional<ProcessIdentity> ProcessIdentity::of(pid_t pid) {
  static const std::string boot(trim(readFile("/proc/sys/kernel/random/boot_id")));
  const auto status = readFileIfPresent(fmt::format("/proc/{}/stat", pid));
  if (!status) return std::nullopt;
  // The name may hold spaces, so count from its end: the start time is the 20th field after it.
  const auto fields = split(std::string_view(*status).substr(status->rfind(')') + 2), ' ');
  return ProcessIdentity{pid, fmt::format("{}/{}", boot, fields.at(19))};
}

std::shared_ptr<Process> Process::find(const ProcessIdentity& identity) {
  Fd handle = openPidfd(identity.pid);
  if (!handle && errno != ESRCH && errno != EINVAL && errno != ENOENT) {
    throwSystemError("open a process");
  }
  // Checked after the open, so that the handle cannot be a newer process's.
  const auto current = ProcessIdentity::of(identity.pid);
  if (!handle || !current || current->start != identity.start) return nullptr;
  auto process = std::make_shared<Process>(identity.pid, std::move(handle));
  return process->ended() ? nullptr : process;
}

bool Process::ended() const {
  pollfd watch{.fd = handle_.get(), .events = POLLIN};
  return poll(&watch, 1, 0) > 0;
}

void Process::signal(int number) const {
  syscall(SYS_pidfd_send_signal, handle_.get(), number, nullptr, 0);
}

Task<std::string> Process::wait() {
  FdStream watch(handle_.duplicate());
  while (!ended()) co_await watch.readable();
  if (!ending_) ending_ = reap(P_PIDFD, handle_.get());
  co_return *ending_;
}

std::vector<char*> execArray(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (const auto& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::optional<fs::path> findProgram(std::string_view name) {
  const auto runnable = [](const fs::path& path) {
    return access(path.c_str(), X_OK) == 0 && !fs::is_directory(path);
  };
  if (name.find('/') != std::string_view::npos) {
    return runnable(name) ? std::optional(fs::absolute(name)) : std::nullopt;
  }
  const char* path = getenv("PATH");
  const std::string folders = fmt::format("{}:/usr/sbin:/sbin", path ? path : "/usr/bin:/bin");
  for (const std::string_view folder : split(folders, ':')) {
    const fs::path candidate = fs::path(folder) / name;
    if (!folder.empty() && runnable(candidate)) return fs::absolute(candidate);
  }
  return std::nullopt;
}

std::shared_ptr<Process> startProgram(const std::vector<std::string>& arguments,
                                      Redirects redirects) {
  const auto program = findProgram(arguments.at(0));
  if (!program) {
    throw Error(Code::FailedPrecondition,
                fmt::format("{} is not installed; `sandlot doctor` says what this host lacks",
                            arguments[0]));
  }
  const auto argv = execArray(arguments);
  const Fd null = openFile("/dev/null", O_RDWR);
  const int sources[] = {redirects.input, redirects.output, redirects.errors};
  const pid_t pid = checked(fork(), "start a process");
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    ::signal(SIGPIPE, SIG_DFL);
    for (int target = 0; target < 3; ++target) {
      dup2(sources[target] >= 0 ? sources[target] : null.get(), target);
    }
    close_range(3, ~0U, 0);
    execv(program->c_str(), argv.data());
    _exit(127);
  }
  Defer abandon([pid] {
    kill(pid, SIGKILL);
    reap(P_PID, pid);
  });
  Fd handle = openPidfd(pid);
  if (!handle) throwSystemError("start a process");
  abandon.dismiss();
  return std::make_shared<Process>(pid, std::move(handle));
}

std::string runTool(const std::vector<std::string>& arguments) {
  Pipe pipe = Pipe::make();
  const auto process =
      startProgram(arguments, {.output = pipe.writer.get(), .errors = pipe.writer.get()});
  pipe.writer.close();
  const std::string output = pipe.reader.readToEnd();
  const std::string ending = reap(P_PID, process->pid());
  if (ending != kExitedCleanly) {
    throw Error(Code::Internal, fmt::format("{} {}: {}", arguments[0], ending, trim(output)));
  }
  return output;
}

}  // namespace sandlot
