#include "guest/launch.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/files.h"
#include "base/text.h"

namespace sandlot::guest {
namespace {

constexpr std::string_view kDefaultPath =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
constexpr gid_t kSameGroup = -1;

enum class Stage { Prepare, EnterFolder, Execute };

struct Mishap {
  Stage stage;
  int number;
};

// All that the child needs, made beforehand: it must not allocate, since other threads may hold
// the heap's lock at the moment it is made.
struct Plan {
  User user;
  std::string cwd;
  bool cwdIsOptional = false;
  std::vector<std::string> programs;
  std::vector<std::string> variables;
  std::vector<char*> argv;
  std::vector<char*> envp;
  std::array<Fd, 3> standard;
  bool terminal = false;
  Fd status;
};

[[noreturn]] void giveUp(const Plan& plan, Stage stage, int number) {
  const Mishap mishap{stage, number};
  [[maybe_unused]] const ssize_t count = write(plan.status.get(), &mishap, sizeof mishap);
  _exit(127);
}

// The C library's functions for changing ids would wait for threads that the child does not have.
bool becomeUser(const User& user) {
  return syscall(SYS_setgroups, user.groups.size(), user.groups.data()) == 0 &&
         syscall(SYS_setresgid, user.gid, user.gid, user.gid) == 0 &&
         syscall(SYS_setresuid, user.uid, user.uid, user.uid) == 0;
}

[[noreturn]] void runChild(const Plan& plan) {
  sigset_t none;
  sigemptyset(&none);
  bool ready = sigprocmask(SIG_SETMASK, &none, nullptr) == 0 && setsid() >= 0;
  for (int number = 0; ready && number < 3; ++number) {
    ready = dup2(plan.standard[plan.terminal ? 0 : number].get(), number) >= 0;
  }
  if (!ready || (plan.terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0) ||
      !becomeUser(plan.user)) {
    giveUp(plan, Stage::Prepare, errno);
  }
  if (chdir(plan.cwd.c_str()) < 0 && !plan.cwdIsOptional) giveUp(plan, Stage::EnterFolder, errno);
  int reason = ENOENT;
  for (const std::string& program : plan.programs) {
    execve(program.c_str(), plan.argv.data(), plan.envp.data());
    if (errno != ENOENT && errno != ENOTDIR) reason = errno;
    if (reason != ENOENT && reason != EACCES) break;
  }
  giveUp(plan, Stage::Execute, reason);
}

Error badField(const char* field, const std::string& message, int number = 0) {
  return Error(Code::InvalidRequest, message, number).with("field", field);
}

std::vector<char*> pointersTo(const std::vector<std::string>& strings, const char* field) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) {
    if (text.find('\0') != std::string::npos) {
      throw badField(field, quote(text) + " cannot be passed to a program: it holds a NUL");
    }
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

link::Environment environmentOf(const link::Command& command, const link::Identity& identity,
                                const User& user) {
  // From the strongest down: insert() leaves what is there.
  link::Environment environment = command.environment;
  environment.insert(identity.environment.begin(), identity.environment.end());
  environment.insert({{"PATH", std::string(kDefaultPath)},
                      {"HOME", user.home},
                      {"USER", user.name},
                      {"LOGNAME", user.name}});
  if (command.terminal) environment.emplace("TERM", "xterm-256color");
  return environment;
}

std::vector<std::string> candidatesFor(const std::string& program, std::string_view path) {
  if (program.find('/') != std::string::npos) return {program};
  std::vector<std::string> candidates;
  for (const std::string_view folder : split(path, ':')) {
    candidates.push_back(std::string(folder.empty() ? "." : folder) + "/" + program);
  }
  return candidates;
}

// Returns the agent's end. The user owns the pipe, or could not open /dev/stdout.
Fd makePipe(Fd& childEnd, bool childReads, const User& user) {
  Pipe pipe = Pipe::make();
  if (childReads) std::swap(pipe.reader, pipe.writer);
  if (user.uid != 0) checked(fchown(pipe.reader.get(), user.uid, user.gid), "hand a pipe over");
  checked(fcntl(pipe.reader.get(), F_SETFL, O_NONBLOCK), "set a pipe up");
  childEnd = std::move(pipe.writer);
  return std::move(pipe.reader);
}

Fd makeTerminal(Fd& childEnd, link::TerminalSize size, const User& user) {
  Fd master = openFile("/dev/pts/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK);
  checked(unlockpt(master.get()), "unlock a terminal");
  childEnd = Fd(
      checked(ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), "open a terminal"));
  checked(fchown(childEnd.get(), user.uid, kSameGroup), "hand a terminal over");
  termios modes{};
  checked(tcgetattr(master.get(), &modes), "read a terminal's modes");
  modes.c_iflag |= IUTF8;
  checked(tcsetattr(master.get(), TCSANOW, &modes), "set a terminal's modes");
  resizeTerminal(master, size);
  return master;
}

void connect(Child& child, Plan& plan, const link::Command& command) {
  child.status = makePipe(plan.status, false, User());
  if (command.terminal) {
    plan.terminal = true;
    child.output = makeTerminal(plan.standard[0], *command.terminal, plan.user);
    child.input = child.output.duplicate();
    return;
  }
  if (command.openStdin) {
    child.input = makePipe(plan.standard[0], true, plan.user);
  } else {
    plan.standard[0] = openFile("/dev/null");
  }
  child.output = makePipe(plan.standard[1], false, plan.user);
  child.errors = makePipe(plan.standard[2], false, plan.user);
}

// A vfork would stop the loop until the child, which may be starved of CPU or memory, has run.
pid_t forkInto(const Fd& cgroup) {
  clone_args arguments{.flags = CLONE_INTO_CGROUP,
                       .exit_signal = SIGCHLD,
                       .cgroup = static_cast<uint64_t>(cgroup.get())};
  const long pid = syscall(SYS_clone3, &arguments, sizeof arguments);
  if (pid < 0 && (errno == EAGAIN || errno == ENOMEM)) {
    throw Error(Code::CapacityUnavailable,
                "the sandbox has no room for another process; end some of those that run", errno);
  }
  return static_cast<pid_t>(checked(pid, "start a process"));
}

}  // namespace

Child launch(const link::Command& command, const Machine& machine) {
  if (command.arguments.empty() || command.arguments[0].empty()) {
    throw badField("command", "the command names no program");
  }
  if (command.cwd.find('\0') != std::string::npos) throw badField("cwd", "cwd holds a NUL");
  Plan plan{.user = machine.user(Accounts::read(), command.user)};
  plan.cwd = command.cwd.empty() ? machine.workdir(plan.user) : resolvePath(command.cwd, plan.user);
  // Accounts such as nobody have no home to start in.
  plan.cwdIsOptional = command.cwd.empty() && plan.cwd == plan.user.home;
  const link::Environment environment = environmentOf(command, machine.identity(), plan.user);
  for (const auto& [name, value] : environment) plan.variables.push_back(name + "=" + value);
  plan.programs = candidatesFor(command.arguments[0], environment.at("PATH"));
  plan.argv = pointersTo(command.arguments, "command");
  plan.envp = pointersTo(plan.variables, "env");

  Child child{.cwd = plan.cwd};
  connect(child, plan, command);
  child.pid = forkInto(machine.limits().workload);
  if (child.pid == 0) runChild(plan);
  return child;
}

std::optional<Error> launchFailure(const Child& child, const link::Command& command) {
  Mishap mishap{};
  if (read(child.status.get(), &mishap, sizeof mishap) != sizeof mishap) return std::nullopt;
  const std::string reason = ": " + std::generic_category().message(mishap.number);
  const std::string& program = command.arguments[0];
  if (mishap.stage == Stage::EnterFolder) {
    return badField("cwd", "cannot enter the working directory " + quote(child.cwd) + reason,
                    mishap.number);
  }
  if (mishap.stage == Stage::Prepare || mishap.number == ENOMEM || mishap.number == EAGAIN) {
    return Error(Code::CapacityUnavailable, "cannot start a process" + reason, mishap.number);
  }
  const bool searched = mishap.number == ENOENT && program.find('/') == std::string::npos;
  return badField("command",
                  "cannot run " + quote(program) + (searched ? ": not found in PATH" : reason),
                  mishap.number);
}

void resizeTerminal(const Fd& terminal, link::TerminalSize size) {
  const winsize window{.ws_row = size.rows, .ws_col = size.columns};
  checked(ioctl(terminal.get(), TIOCSWINSZ, &window), "resize a terminal");
}

}  // namespace sandlot::guest
