#include "guest/process_table.h"

#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/text.h"

namespace sandlot::guest {
namespace {

constexpr Duration kKeepEnded = 15min;
constexpr size_t kProcessCost = 2 << 10;
constexpr size_t kEndedCostLimit = 4 << 20;
constexpr size_t kForgottenLimit = 8192;
// A process that is stuck in the kernel may outlast even SIGKILL.
constexpr Duration kKillPatience = 5s;

Fd catchChildSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  checked(sigprocmask(SIG_BLOCK, &signals, nullptr), "block SIGCHLD");
  return Fd(checked(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "catch SIGCHLD"));
}

}  // namespace

ProcessTable::ProcessTable(const Machine& machine)
    : machine_(machine), childSignals_(catchChildSignals()) {
  childWatch_.emplace(childSignals_.get(), EPOLLIN, [this] { reap(); });
}

void ProcessTable::start(link::Command command, const Reply& reply) {
  forgetOld();
  const std::string id = command.id;
  if (id.empty()) throw Error(Code::InvalidRequest, "a command needs an id");
  if (const auto known = forgotten_.find(id); known != forgotten_.end()) {
    return reply.succeed(link::Number{static_cast<uint64_t>(known->second)});
  }
  if (!entries_.contains(id)) {
    if (closed_) throw Error(Code::FailedPrecondition, "the sandbox is shutting down");
    Child child = launch(command, machine_);
    const auto process = std::make_shared<Process>(
        std::move(command), std::move(child), outputTotal_,
        Process::Events{[this, id] { noteFailure(id); }, [this] { fitOutput(); },
                        [this, id] { noteEnd(id); }});
    leaders_[process->pid()] = process;
    entries_[id] = {process, ++lastOrder_};
  }
  entries_[id].process->awaitStart(reply);
}

std::shared_ptr<Process> ProcessTable::find(const link::ProcessSelector& selector) {
  forgetOld();
  if (!selector.id.empty()) {
    const auto found = entries_.find(selector.id);
    if (found != entries_.end()) return found->second.process;
    throw Error(Code::NotFound, "the sandbox has no process " + quote(selector.id));
  }
  const bool byTag = !selector.tag.empty();
  Entry latest{};
  for (const auto& [id, entry] : entries_) {
    const bool matches = byTag ? entry.process->command().tag == selector.tag
                               : std::cmp_equal(entry.process->pid(), selector.pid);
    if (matches && entry.order > latest.order) latest = entry;
  }
  if (latest.process) return latest.process;
  throw Error(Code::NotFound,
              "the sandbox has no process with " +
                  (byTag ? "tag " + quote(selector.tag) : "pid " + std::to_string(selector.pid)));
}

std::vector<std::shared_ptr<Process>> ProcessTable::running() const {
  std::vector<std::shared_ptr<Process>> processes;
  for (const auto& [id, entry] : entries_) {
    if (!entry.process->ended()) processes.push_back(entry.process);
  }
  return processes;
}

void ProcessTable::endAll(Duration grace, Action done) {
  closed_ = true;
  awaitingEmptiness_.push_back(std::move(done));
  kill(-1, SIGTERM);
  kill(-1, SIGCONT);
  killTimer_.emplace(grace, [this] {
    kill(-1, SIGKILL);
    killTimer_.emplace(kKillPatience, [this] {
      for (const Action& action : std::exchange(awaitingEmptiness_, {})) action();
    });
  });
  reap();
}

void ProcessTable::reap() {
  signalfd_siginfo ignored{};
  [[maybe_unused]] const ssize_t count = read(childSignals_.get(), &ignored, sizeof ignored);
  int status = 0;
  pid_t pid = 0;
  while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
    releaseLaunch(pid);
    if (const auto leader = leaders_.extract(pid)) leader.mapped()->reaped(status);
  }
  if (pid < 0) {
    for (const Action& action : std::exchange(awaitingEmptiness_, {})) action();
  }
}

// leaders_ keeps the process until it is reaped.
void ProcessTable::noteFailure(const std::string& id) { entries_.erase(id); }

void ProcessTable::noteEnd(const std::string& id) {
  const size_t cost = kProcessCost + link::encode(entries_.at(id).process->command()).size();
  ended_.push_back({id, after(kKeepEnded), cost});
  endedCost_ += cost;
}

void ProcessTable::forgetOld() {
  while (!ended_.empty() && (endedCost_ > kEndedCostLimit ||
                             ended_.front().expiry < std::chrono::steady_clock::now())) {
    const auto entry = entries_.extract(ended_.front().id);
    forgottenOrder_.push_back(
        &forgotten_.emplace(entry.key(), entry.mapped().process->pid()).first->first);
    endedCost_ -= ended_.front().cost;
    ended_.pop_front();
  }
  for (; forgottenOrder_.size() > kForgottenLimit; forgottenOrder_.pop_front()) {
    forgotten_.erase(forgotten_.find(*forgottenOrder_.front()));
  }
}

// Frees a good part at once, so that this is seldom needed. The longest outputs are cut first.
void ProcessTable::fitOutput() {
  const size_t budget = machine_.limits().outputBudget;
  if (outputTotal_ <= budget) return;
  const size_t target = budget - budget / 4;
  for (size_t share = Output::kKeptLimit; share > 0 && outputTotal_ > target;) {
    share /= 4;
    for (auto entry = entries_.begin(); entry != entries_.end() && outputTotal_ > target; ++entry) {
      entry->second.process->output().shrinkTo(share);
    }
  }
}

}  // namespace sandlot::guest
