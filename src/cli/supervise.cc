#include "cli/supervise.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/log.h"
#include "base/process.h"
#include "vmm/cgroups.h"

namespace sandlot::cli {
namespace {

// When a container's first process ends, the kernel kills all others. So that process is this one,
// which does little, and the VMs become its children if the server dies. It blocks throughout.
class Supervisor {
 public:
  explicit Supervisor(Words arguments) : command_(std::move(arguments)) {
    command_.insert(command_.begin(), fs::read_symlink("/proc/self/exe"));
    checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the server's orphans");
    std::signal(SIGCHLD, SIG_DFL);
    sigemptyset(&awaited_);
    for (const int number : {SIGCHLD, SIGINT, SIGTERM}) sigaddset(&awaited_, number);
    struct sigaction hangUp{};
    sigaction(SIGHUP, nullptr, &hangUp);
    if (hangUp.sa_handler != SIG_IGN) sigaddset(&awaited_, SIGHUP);
    sigprocmask(SIG_BLOCK, &awaited_, &originalMask_);
    // A cgroup can be divided only while it holds no process. So this one moves down first, to
    // where the server would, and each server starts there.
    vmm::Cgroups::find().activate();
  }

  int run() {
    Duration delay{};
    int crashesInStop = 0;
    for (int quickFailures = 0;;) {
      const bool isLast = isStopping_;
      const int status = runServer();
      const bool wasToldToStop = isStopping_ && toForward_.empty();
      if (wasToldToStop && hasCrashed_ && hasChildren_ && ++crashesInStop < kMostQuickFailures) {
        log::warning("the server crashed while it was saving its VMs; starting another to go on");
        toForward_.push_back(SIGTERM);
        continue;
      }
      if (status == 0 || isLast || wasToldToStop) return status;
      if (Clock::now() - startedAt_ >= kSteady) {
        quickFailures = 0;
        delay = {};
      }
      if (++quickFailures >= kMostQuickFailures && !hasChildren_) {
        log::error("the server keeps failing with status {}, and no VM is left; giving up", status);
        return status;
      }
      delay = std::clamp(2 * delay, kShortestDelay, kLongestDelay);
      log::warning("the server ended with status {}; starting it again in {} ms", status,
                   delay / 1ms);
      const Deadline restart = after(delay);
      while (!isStopping_ && Clock::now() < restart) awaitSignal(restart);
      // If there are VMs, one more server starts, to save them.
      if (isStopping_ && !hasChildren_) return status;
    }
  }

 private:
  using Clock = Deadline::clock;

  static constexpr Duration kSteady = 10s;
  static constexpr int kMostQuickFailures = 5;
  static constexpr Duration kShortestDelay = 100ms;
  static constexpr Duration kLongestDelay = 10s;
  static constexpr Duration kHandlerPoll = 20ms;

  int runServer() {
    startServer();
    while (server_ != 0) {
      while (!toForward_.empty() && serverCanStop()) {
        kill(server_, toForward_.front());
        toForward_.pop_front();
      }
      awaitSignal(after(toForward_.empty() ? Duration(1h) : kHandlerPoll));
    }
    return status_;
  }

  void startServer() {
    const auto arguments = execArray(command_);
    startedAt_ = Clock::now();
    const pid_t pid = fork();
    if (pid == 0) {
      prctl(PR_SET_PDEATHSIG, SIGTERM);
      // Or a terminal's Ctrl-C would reach it twice, and the second means "leave at once".
      setpgid(0, 0);
      sigprocmask(SIG_SETMASK, &originalMask_, nullptr);
      execv(arguments[0], arguments.data());
      _exit(exit_code::kNoProgram);
    }
    server_ = std::max(pid, 0);
    status_ = exit_code::kOwnFailure;
    if (pid < 0) log::error("cannot start the server: {}", std::generic_category().message(errno));
  }

  // A server that has only just started would die of the signal, and save nothing.
  bool serverCanStop() const {
    if (Clock::now() - startedAt_ >= kSteady) return true;
    const auto status = readFileIfPresent(fmt::format("/proc/{}/status", server_)).value_or("");
    const std::string caught(fieldOf(status, "SigCgt"));
    return (std::strtoull(caught.c_str(), nullptr, 16) >> (SIGTERM - 1) & 1) != 0;
  }

  void awaitSignal(Deadline deadline) {
    const auto left = std::max(deadline - Clock::now(), Clock::duration());
    const timespec timeout{left / 1s, left % 1s / 1ns};
    const int number = sigtimedwait(&awaited_, nullptr, &timeout);
    if (number > 0 && number != SIGCHLD) {
      isStopping_ = true;
      toForward_.push_back(number);
    }
    reapChildren();
  }

  void reapChildren() {
    int ending = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &ending, WNOHANG)) > 0) {
      if (pid != server_) continue;
      server_ = 0;
      hasCrashed_ = WIFSIGNALED(ending);
      status_ = WIFEXITED(ending) ? WEXITSTATUS(ending) : exit_code::afterSignal(WTERMSIG(ending));
    }
    hasChildren_ = pid == 0;
  }

  Words command_;
  sigset_t awaited_{};
  sigset_t originalMask_{};
  pid_t server_ = 0;
  Deadline startedAt_;
  int status_ = 0;
  bool hasCrashed_ = false;
  bool hasChildren_ = false;
  bool isStopping_ = false;
  std::deque<int> toForward_;
};

Task<int> supervise(Words arguments) { co_return Supervisor(std::move(arguments)).run(); }

}  // namespace

void declareSupervise(Commands& commands) {
  const auto check = [&](const Words&) {
    Options::require(!commands.flags.dataDir && !commands.flags.config,
                     "put the server's options after --");
  };
  commands.declare("supervise", "Run the server, and start it again if it crashes",
                   "sandlot supervise -- serve --role node",
                   {.usage = "-- serve [OPTION...]", .program = true, .check = check},
                   [&] { return supervise(commands.program); });
}

}  // namespace sandlot::cli
