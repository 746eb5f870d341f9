#pragma once

#include <array>

#include "guest/input.h"
#include "guest/launch.h"
#include "guest/output.h"

namespace sandlot::guest {

// One command, from its launch until its exit has been reported.
class Process {
 public:
  // None of these may destroy the process at once.
  struct Events {
    Action failed;  // It never reached its program.
    Action wrote;
    Action ended;
  };

  Process(link::Command command, Child child, size_t& outputTotal, Events events);

  const link::Command& command() const { return command_; }
  pid_t pid() const { return child_.pid; }
  link::ProcessInfo info() const;
  Output& output() { return output_; }
  bool ended() const { return output_.exit().has_value(); }

  // Answers with the pid once the program runs.
  void awaitStart(const Reply& reply);
  // Takes the leader's status from wait().
  void reaped(int status);
  void writeInput(std::string_view bytes, const Reply& reply);
  void closeInput();
  void signal(int number) const;
  void resize(link::TerminalSize size) const;

 private:
  struct Source {
    link::OutputKind kind;
    Fd descriptor;
    std::optional<Watch> watch;
    uint64_t taken = 0;
    bool isBulky = false;
  };

  bool confirmStart();
  void regulate();
  void drain(Source& source);
  size_t read(Source& source);
  void end();
  void requireRunning() const;

  link::Command command_;
  Child child_;
  Events events_;
  Input input_;
  std::array<Source, 2> sources_;
  Output output_;
  std::optional<Watch> startWatch_;
  std::vector<Reply> starters_;
  bool started_ = false;
  std::optional<Timer> timer_;  // For the timeout, and then for the stragglers.
  bool timedOut_ = false;
  std::optional<link::Exit> leaderExit_;
};

}  // namespace sandlot::guest
