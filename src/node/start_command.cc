#include "node/start_command.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "base/ids.h"
#include "base/text.h"
#include "image/built_in.h"

namespace sandlot::node {
namespace {

constexpr Duration kRetryInterval = 500ms;
constexpr size_t kTailBytes = 4096;
constexpr size_t kMaxLineBytes = 4096;

// One command, followed to its end.
struct Followed {
  std::string id;
  std::unique_ptr<link::OutputReader> reader;
  std::function<void(std::string)> log;
  std::shared_ptr<Signal> ended;
  std::string tail;
  std::string line;
  std::optional<int> status;
  std::optional<Error> failure;

  bool isOver() const { return status || failure; }

  void take(std::string_view bytes) {
    tail.append(bytes);
    tail.erase(0, tail.size() - std::min(tail.size(), kTailBytes));
    if (!log) return;
    for (const char byte : bytes) {
      if (byte != '\n') line += byte;
      if (byte == '\n' || line.size() >= kMaxLineBytes) log(validUtf8(std::exchange(line, {})));
    }
  }

  void leave() {
    if (log && !line.empty()) log(validUtf8(line));
    log = nullptr;
    reader->cancel();
  }

  std::string output() const {
    return trim(tail).empty() ? "printed nothing" : "last printed:\n" + validUtf8(trim(tail));
  }
};

Task<> readToEnd(Followed& command) {
  while (!command.status) {
    const link::OutputEvent event = co_await command.reader->next();
    if (const auto* chunk = std::get_if<link::OutputChunk>(&event)) command.take(chunk->bytes);
    if (const auto* exit = std::get_if<link::Exit>(&event)) command.status = exit->code;
  }
}

Task<> follow(std::shared_ptr<Followed> command) {
  command->failure = co_await attempt(readToEnd(*command));
  command->ended->notify();
}

class Start {
 public:
  Start(link::Agent agent, image::Release release, StartOptions options)
      : agent_(std::move(agent)), release_(std::move(release)), options_(std::move(options)) {}
  Start(const Start&) = delete;
  Start& operator=(const Start&) = delete;

  ~Start() {
    if (server_) server_->leave();
    if (check_) check_->leave();
  }

  Task<> run() {
    if (!release_.startCommand.empty()) {
      server_ = co_await launch(release_.startCommand, "start");
      server_->log = options_.log;
      spawn(follow(server_));
    }
    if (!release_.readyCommand.empty()) co_return co_await awaitReady();
    if (server_) co_await awaitEnd(server_, after(options_.blindWait));
  }

 private:
  Task<> awaitReady() {
    const Deadline deadline = after(options_.patience);
    std::string verdict = "never ended";
    while (Deadline::clock::now() < deadline) {
      check_ = co_await launch(release_.readyCommand, "ready");
      spawn(follow(check_));
      co_await awaitEnd(check_, deadline);
      if (check_->status == 0) co_return;
      if (!check_->status) {
        co_await attempt(agent_.signal(check_->id, SIGKILL));
        break;
      }
      std::string latest =
          fmt::format("exited with status {} and {}", *check_->status, check_->output());
      if (latest != verdict && options_.log)
        options_.log("Not ready yet: the ready command " + latest);
      verdict = std::move(latest);
      co_await awaitEnd(nullptr, after(kRetryInterval));
    }
    throw Error(Code::FailedPrecondition,
                fmt::format("the ready command {} did not succeed within {} seconds. It {}{}",
                            quote(release_.readyCommand), options_.patience / 1s, verdict,
                            server_ ? "\nThe start command " + server_->output() : ""));
  }

  // Throws as soon as the start command fails. One that succeeds has left a daemon, or did its job.
  Task<> awaitEnd(std::shared_ptr<Followed> command, Deadline deadline) {
    for (bool inTime = true;;) {
      for (const auto& each : {server_, command}) {
        if (each && each->failure) throw Error(*each->failure);
      }
      if (server_ && server_->status.value_or(0) != 0) {
        throw Error(Code::FailedPrecondition,
                    fmt::format("the start command {} exited with status {}. It {}",
                                quote(release_.startCommand), *server_->status, server_->output()));
      }
      if (!inTime || (command && command->isOver())) co_return;
      inTime = co_await ended_->wait(deadline);
    }
  }

  Task<std::shared_ptr<Followed>> launch(std::string script, std::string tag) {
    link::Command command{.user = release_.startUser, .tag = std::move(tag), .holdOutput = true};
    // Many images' profiles replace PATH, and with it what their ENV says.
    if (const auto path = release_.environment.find("PATH"); path != release_.environment.end()) {
      command.environment["SANDLOT_PATH"] = path->second;
      script.insert(0, "PATH=$SANDLOT_PATH:$PATH; unset SANDLOT_PATH; ");
    }
    std::optional<Error> failure;
    for (const char* shell : kShells) {
      command.id = newId("start_");
      command.arguments = {shell, "-l", "-c", script};
      failure = co_await attempt(start(command));
      if (!failure || failure->detail("field") != "command") break;
    }
    if (failure) throw Error(*failure);
    const auto followed = std::make_shared<Followed>();
    followed->id = command.id;
    followed->reader = agent_.readOutput(command.id);
    followed->ended = ended_;
    co_return followed;
  }

  Task<> start(link::Command command) { co_await agent_.start(command); }

  static constexpr const char* kShells[] = {"/bin/bash", "/bin/sh", image::kSpareShell};

  link::Agent agent_;
  image::Release release_;
  StartOptions options_;
  std::shared_ptr<Signal> ended_ = std::make_shared<Signal>();
  std::shared_ptr<Followed> server_;
  std::shared_ptr<Followed> check_;
};

}  // namespace

Task<> startServers(link::Agent agent, image::Release release, StartOptions options) {
  Start start(std::move(agent), std::move(release), std::move(options));
  co_await start.run();
}

}  // namespace sandlot::node
