#pragma once

#include <optional>

#include "guest/machine.h"

namespace sandlot::guest {

// A new process, which may not have reached its program yet. All descriptors are non-blocking.
struct Child {
  pid_t pid = 0;
  Fd input;   // Empty without an open stdin or a terminal.
  Fd output;  // With a terminal, this and `input` are its master.
  Fd errors;
  Fd status;  // Becomes readable once launchFailure() can tell.
  std::string cwd;
};

// Starts the command in the workload's cgroup and a session of its own. It does not wait for it.
Child launch(const link::Command& command, const Machine& machine);

// Frees what the child was lent, once it has reached its program or been reaped.
void releaseLaunch(pid_t pid);

// Why the child did not reach its program, if it did not.
std::optional<Error> launchFailure(const Child& child, const link::Command& command);

void resizeTerminal(const Fd& terminal, link::TerminalSize size);

}  // namespace sandlot::guest
