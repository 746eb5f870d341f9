#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/async.h"
#include "base/files.h"

namespace sandlot {

// Names one process for good: its pid may be given to another, but not with the same start.
struct ProcessIdentity {
  pid_t pid = 0;
  std::string start;

  static std::optional<ProcessIdentity> of(pid_t pid);
};

// A process held by a pidfd. It need not be a child, and it outlives this object.
class Process {
 public:
  // Empty if that process has ended.
  static std::shared_ptr<Process> find(const ProcessIdentity& identity);

  Process(pid_t pid, Fd handle) : pid_(pid), handle_(std::move(handle)) {}

  pid_t pid() const { return pid_; }
  bool ended() const;
  void signal(int number) const;
  // Waits for its end and reaps it. Says how it ended: "exited with status 1", "was killed by
  // SIGKILL", or just "ended" if it was another's child. Several tasks may wait.
  Task<std::string> wait();

 private:
  pid_t pid_;
  Fd handle_;
  std::optional<std::string> ending_;
};

// The null-terminated array that exec wants. It points into `strings`.
std::vector<char*> execArray(const std::vector<std::string>& strings);

// Searches PATH and then the sbin folders, which an ordinary user's PATH leaves out. A name with a
// slash is taken as a path.
std::optional<fs::path> findProgram(std::string_view name);

struct Redirects {
  int input = -1;  // -1 is /dev/null.
  int output = -1;
  int errors = -1;
};

// Starts a child, which gets SIGTERM if the calling thread ends first.
std::shared_ptr<Process> startProgram(const std::vector<std::string>& arguments,
                                      Redirects redirects);

// Runs a tool to its end and returns what it printed; a failure throws, with that text. It blocks.
std::string runTool(const std::vector<std::string>& arguments);

inline constexpr std::string_view kExitedCleanly = "exited with status 0";

}  // namespace sandlot
