#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"

// What the host and the agent say to each other.
namespace sandlot::link {

using Environment = std::map<std::string, std::string>;

// Sent after every boot, restore and resume. The agent takes the host's clock along with it.
struct Identity {
  std::string hostname;
  Environment environment;  // The template's and the sandbox's, beneath each command's own.
  std::string user;         // Defaults for commands and files.
  std::string workdir;      // Empty: the user's home.
};

struct TerminalSize {
  uint16_t columns = 0;
  uint16_t rows = 0;
};

struct Command {
  std::string id;  // Starting the same id again starts nothing and answers as before.
  std::vector<std::string> arguments;
  std::string cwd;  // Empty: the default. "~" and relative paths begin at the user's home.
  std::string user;
  std::string tag;
  Environment environment;
  std::optional<Duration> timeout;
  bool openStdin = false;
  std::optional<TerminalSize> terminal;
  // The starter will read: keep all output for it, as if a lossless reader were attached already.
  bool holdOutput = false;
  // Nobody will ask again for output that has been delivered, so it need not outlast the process.
  bool readOnce = false;
};

enum class ExitKind { Exited, Signaled, TimedOut };

struct Exit {
  ExitKind kind = ExitKind::Exited;
  int code = 0;  // 128 plus the signal, after one.
  int signal = 0;
  Time time;
};

struct ProcessInfo {
  Command command;
  uint32_t pid = 0;
  std::optional<Exit> exit;
};

// Set one field. A pid or a tag means the process that was started last with it.
struct ProcessSelector {
  std::string id;
  uint32_t pid = 0;
  std::string tag;
};

// A terminal's output counts as Stdout.
enum class OutputKind { Stdout, Stderr };

struct OutputChunk {
  uint64_t sequence = 0;  // One counter for both kinds, from 1.
  OutputKind kind = OutputKind::Stdout;
  std::string bytes;
};

// What was asked for is gone, or never was. The oldest chunk that is kept comes next.
struct OutputGap {};

struct Usage {
  uint32_t cpus = 0;
  uint64_t cpuMicroseconds = 0;  // Busy time of all CPUs since the boot.
  uint64_t memoryTotal = 0;
  uint64_t memoryUsed = 0;
  uint64_t memoryCached = 0;
  uint64_t diskTotal = 0;
  uint64_t diskUsed = 0;
  uint64_t pids = 0;
  uint64_t pidsLimit = 0;
};

}  // namespace sandlot::link
