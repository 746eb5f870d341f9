#include "guest/launch.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <memory>
#include <unordered_map>

#include "base/files.h"
#include "base/text.h"
#include "guest/pacing.h"
#include "guest/sharing_clone.h"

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

// All that the child needs, made beforehand, since it must not allocate.
struct Plan {
  User user;
  std::string cwd;
  bool cwdIsOptional = false;
  std::vector<std::string> programs;
  std::vector<std::string> arguments;
  std::vector<std::string> variables;
  std::vector<char*> argv;
  std::vector<char*> envp;
  std::array<int, 3> standard{};
  bool terminal = false;
  int status = -1;
  std::array<char, 4096> stack;
};

// The agent closes its copies of these as soon as the child exists.
struct ChildEnds {
  std::array<Fd, 3> standard;
  Fd status;
};

// Those of the children that may still be using the agent's memory.
std::unordered_map<pid_t, std::unique_ptr<Plan>> plansInUse;

long address(const void* pointer) { return reinterpret_cast<long>(pointer); }

// Ends the child if a system call's result is a failure.
void giveUpIfFailed(const Plan& plan, Stage stage, long result) {
  if (result >= 0) return;
  const Mishap mishap{stage, static_cast<int>(-result)};
  rawSyscall(SYS_write, plan.status, address(&mishap), sizeof mishap);
  rawSyscall(SYS_exit, 127);
}

void prepareChild(const Plan& plan) {
  const auto require = [&](long result) { giveUpIfFailed(plan, Stage::Prepare, result); };
  const uint64_t noSignals = 0;
  require(rawSyscall(SYS_rt_sigprocmask, SIG_SETMASK, address(&noSignals), 0, sizeof noSignals));
  require(rawSyscall(SYS_setsid));
  for (int number = 0; number < 3; ++number) {
    require(rawSyscall(SYS_dup2, plan.standard[number], number));
  }
  if (plan.terminal) require(rawSyscall(SYS_ioctl, STDIN_FILENO, TIOCSCTTY));
  const User& user = plan.user;
  require(rawSyscall(SYS_setgroups, std::ssize(user.groups), address(user.groups.data())));
  require(rawSyscall(SYS_setresgid, user.gid, user.gid, user.gid));
  require(rawSyscall(SYS_setresuid, user.uid, user.uid, user.uid));
}

void runChild(const void* argument) {
  const Plan& plan = *static_cast<const Plan*>(argument);
  prepareChild(plan);
  const long entered = rawSyscall(SYS_chdir, address(plan.cwd.c_str()));
  if (!plan.cwdIsOptional) giveUpIfFailed(plan, Stage::EnterFolder, entered);
  long reason = -ENOENT;
  for (const std::string& program : plan.programs) {
    const long path = address(program.c_str());
    // An exec builds an address space before it looks for the file.
    if (rawSyscall(SYS_access, path, F_OK) == -ENOENT) continue;
    const long result =
        rawSyscall(SYS_execve, path, address(plan.argv.data()), address(plan.envp.data()));
    if (result != -ENOENT && result != -ENOTDIR) reason = result;
    if (reason != -ENOENT && reason != -EACCES) break;
  }
  giveUpIfFailed(plan, Stage::Execute, reason);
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

ChildEnds connect(Child& child, const link::Command& command, const User& user) {
  ChildEnds ends;
  child.status = makePipe(ends.status, false, User());
  if (command.terminal) {
    child.output = makeTerminal(ends.standard[0], *command.terminal, user);
    child.input = child.output.duplicate();
    return ends;
  }
  if (command.openStdin) {
    child.input = makePipe(ends.standard[0], true, user);
  } else {
    ends.standard[0] = openFile("/dev/null");
  }
  child.output = makePipe(ends.standard[1], false, user);
  child.errors = makePipe(ends.standard[2], false, user);
  return ends;
}

pid_t startChild(std::unique_ptr<Plan> plan, const ChildEnds& ends, const Fd& cgroup) {
  plan->status = ends.status.get();
  for (size_t number = 0; number < ends.standard.size(); ++number) {
    plan->standard[number] = ends.standard[plan->terminal ? 0 : number].get();
  }
  takePrecedence();
  const auto pid = static_cast<int>(cloneSharingMemory(cgroup, plan->stack, runChild, plan.get()));
  if (pid == -EAGAIN || pid == -ENOMEM) {
    throw Error(Code::CapacityUnavailable,
                "the sandbox has no room for another process; end some of those that run", -pid);
  }
  if (pid < 0) throwSystemError("start a process", -pid);
  plansInUse[pid] = std::move(plan);
  return pid;
}

}  // namespace

Child launch(const link::Command& command, const Machine& machine) {
  if (command.arguments.empty() || command.arguments[0].empty()) {
    throw badField("command", "the command names no program");
  }
  if (command.cwd.find('\0') != std::string::npos) throw badField("cwd", "cwd holds a NUL");
  auto owner = std::make_unique_for_overwrite<Plan>();
  Plan& plan = *owner;
  plan.user = machine.user(Accounts::read(), command.user);
  plan.terminal = command.terminal.has_value();
  plan.arguments = command.arguments;
  plan.cwd = command.cwd.empty() ? machine.workdir(plan.user) : resolvePath(command.cwd, plan.user);
  // Accounts such as nobody have no home to start in.
  plan.cwdIsOptional = command.cwd.empty() && plan.cwd == plan.user.home;
  const link::Environment environment = environmentOf(command, machine.identity(), plan.user);
  for (const auto& [name, value] : environment) plan.variables.push_back(name + "=" + value);
  plan.programs = candidatesFor(command.arguments[0], environment.at("PATH"));
  plan.argv = pointersTo(plan.arguments, "command");
  plan.envp = pointersTo(plan.variables, "env");

  Child child{.cwd = plan.cwd};
  const ChildEnds ends = connect(child, command, plan.user);
  child.pid = startChild(std::move(owner), ends, machine.limits().workload);
  return child;
}

void releaseLaunch(pid_t pid) { plansInUse.erase(pid); }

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
