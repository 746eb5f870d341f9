#include "guest/process.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "guest/pacing.h"

namespace sandlot::guest {
namespace {

constexpr Duration kStragglerGrace = 100ms;
// The most that a pipe can hold, unless root has raised the limit.
constexpr size_t kPipeCapacity = 1 << 20;
constexpr int kSignalExitBase = 128;
constexpr std::string_view kEndOfFile = "\x04";
constexpr size_t kChunkSize = 64 << 10;
// A source that has given this much, and still gives whole buffers of stdio's, gets a larger pipe.
constexpr size_t kBulkyAfter = 128 << 10;
constexpr size_t kBulkyRead = 4096;
constexpr size_t kBulkyPipeSize = 256 << 10;

// Returns what was read: nothing if it would have to wait, and an empty view at the end.
std::optional<link::SharedBytes> readSome(const Fd& descriptor) {
  static std::shared_ptr<char[]> buffer;
  if (!buffer) buffer = std::make_shared_for_overwrite<char[]>(kChunkSize);
  const ssize_t count = read(descriptor.get(), buffer.get(), kChunkSize);
  if (count < 0 && errno == EAGAIN) return std::nullopt;
  if (count <= 0) return link::SharedBytes();
  const std::string_view bytes(buffer.get(), count);
  if (bytes.size() < kChunkSize) return link::SharedBytes::of(std::string(bytes));
  return link::SharedBytes{std::exchange(buffer, nullptr), bytes};
}

// Reads a pipe to its end, so that those who still write to it neither block nor get SIGPIPE.
void discardFrom(Fd descriptor) {
  struct Drain {
    Fd descriptor;
    std::optional<Watch> watch;
  };
  const auto drain = std::make_shared<Drain>();
  drain->descriptor = std::move(descriptor);
  drain->watch.emplace(drain->descriptor.get(), EPOLLIN, [drain] {
    const auto bytes = readSome(drain->descriptor);
    if (bytes && bytes->view.empty()) drain->watch.reset();
  });
}

}  // namespace

Process::Process(link::Command command, Child child, size_t& outputTotal, Events events)
    : command_(std::move(command)),
      child_(std::move(child)),
      events_(std::move(events)),
      input_(std::move(child_.input)),
      sources_{{{link::OutputKind::Stdout, std::move(child_.output)},
                {link::OutputKind::Stderr, std::move(child_.errors)}}},
      output_(outputTotal, [this] { regulate(); }) {
  startWatch_.emplace(child_.status.get(), EPOLLIN, [this] { confirmStart(); });
  if (command_.holdOutput) output_.reserve();
  if (command_.readOnce) output_.expectOneReading();
  if (command_.timeout) {
    timer_.emplace(*command_.timeout, [this] {
      timedOut_ = true;
      signal(SIGKILL);
    });
  }
  regulate();
}

link::ProcessInfo Process::info() const {
  return {command_, static_cast<uint32_t>(pid()), output_.exit()};
}

void Process::awaitStart(const Reply& reply) {
  if (startWatch_) return starters_.push_back(reply);
  reply.succeed(link::Number{static_cast<uint64_t>(pid())});
}

// False if the program did not start.
bool Process::confirmStart() {
  if (!startWatch_) return started_;
  startWatch_.reset();
  const auto failure = launchFailure(child_, command_);
  child_.status.close();
  for (const Reply& reply : std::exchange(starters_, {})) {
    failure ? reply.fail(*failure) : awaitStart(reply);
  }
  started_ = !failure;
  if (failure) events_.failed();
  if (started_) releaseLaunch(pid());
  return started_;
}

// Reads only while the lossless reader keeps up. The last writes of a process get extra room.
void Process::regulate() {
  const size_t limit = link::kUnacknowledgedLimit + (leaderExit_ ? kPipeCapacity : 0);
  const bool room = output_.unacknowledged() < limit;
  for (Source& source : sources_) {
    if (!room) source.watch.reset();
    if (!room || !source.descriptor || source.watch) continue;
    source.watch.emplace(source.descriptor.get(), EPOLLIN, [this, &source] {
      drain(source);
      regulate();
    });
  }
  if (leaderExit_ && !ended() && !sources_[0].descriptor && !sources_[1].descriptor) end();
}

// Takes a pipe's worth at once, so that its writer can go on for as long.
void Process::drain(Source& source) {
  size_t taken = 0;
  for (size_t count = kChunkSize; count == kChunkSize && taken < kBulkyPipeSize;) {
    taken += count = read(source);
  }
  source.taken += taken;
  if (taken < kBulkyRead || source.taken < kBulkyAfter || !source.descriptor) return;
  if (!std::exchange(source.isBulky, true)) {
    fcntl(source.descriptor.get(), F_SETPIPE_SZ, static_cast<int>(kBulkyPipeSize));
  }
  letWritersRun();
}

size_t Process::read(Source& source) {
  const auto bytes = readSome(source.descriptor);
  if (!bytes) return 0;
  if (bytes->view.empty()) {
    source.watch.reset();
    source.descriptor.close();
    return 0;
  }
  output_.append(source.kind, *bytes);
  events_.wrote();
  return bytes->view.size();
}

void Process::reaped(int status) {
  if (!confirmStart()) return;
  link::Exit& exit = leaderExit_.emplace(link::Exit{.code = WEXITSTATUS(status), .time = now()});
  if (WIFSIGNALED(status)) {
    exit.kind = timedOut_ ? link::ExitKind::TimedOut : link::ExitKind::Signaled;
    exit.signal = WTERMSIG(status);
    exit.code = kSignalExitBase + exit.signal;
  }
  timer_.emplace(kStragglerGrace, [this] { end(); });
  regulate();
}

void Process::end() {
  timer_.reset();
  for (Source& source : sources_) {
    source.watch.reset();
    for (size_t taken = 0, count = 1; source.descriptor && count > 0 && taken < kPipeCapacity;) {
      taken += count = read(source);
    }
    if (source.descriptor) discardFrom(std::move(source.descriptor));
  }
  input_.abandon();
  output_.end(*leaderExit_);
  events_.ended();
}

void Process::requireRunning() const {
  if (ended()) throw Error(Code::FailedPrecondition, "the process has ended", ESRCH);
}

void Process::writeInput(std::string_view bytes, const Reply& reply) {
  requireRunning();
  input_.write(bytes, reply);
}

void Process::closeInput() {
  if (ended()) return;
  if (!command_.terminal) return input_.close();
  input_.write(kEndOfFile, Reply([](const std::string&) {}));
}

void Process::signal(int number) const {
  requireRunning();
  if (number < 0 || number > SIGRTMAX) {
    throw Error(Code::InvalidRequest, "there is no signal " + std::to_string(number), EINVAL);
  }
  // A child that has only just been made has no group of its own yet.
  if (kill(-pid(), number) < 0 && !leaderExit_) kill(pid(), number);
}

void Process::resize(link::TerminalSize size) const {
  requireRunning();
  if (!command_.terminal) {
    throw Error(Code::FailedPrecondition, "the process has no terminal", ENOTTY);
  }
  if (sources_[0].descriptor) resizeTerminal(sources_[0].descriptor, size);
}

}  // namespace sandlot::guest
