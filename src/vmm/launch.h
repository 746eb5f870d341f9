#pragma once

#include <functional>

#include "vmm/driver.h"

namespace sandlot::vmm {

// vm.json in a machine's folder: what a later server needs to adopt the VMM or clean up after it.
struct MachineRecord {
  Platform platform;
  ProcessIdentity process;  // Its pid is 0 until there is a process.
  fs::path cgroup;          // Empty for none.
  json::object details;     // The driver's own.

  // These block.
  static std::optional<MachineRecord> read(const fs::path& folder);
  static void move(const fs::path& from, const fs::path& to);
  void write(const fs::path& folder) const;
  // Also removes the cgroup.
  void erase(const fs::path& folder) const;
};

// The first of Launch::descriptors gets this number in the child, and the rest follow it.
inline constexpr int kFirstDescriptor = 3;

struct Launch {
  std::vector<std::string> arguments;  // The first is the program's full path.
  int console = -1;                    // Becomes stdout and stderr.
  std::vector<int> descriptors;
  uint64_t namespaces = 0;  // CLONE_NEW* flags.
  fs::path cgroup;          // An existing one to start in, if any.
  // Runs in the child just before the exec, so it must not allocate or lock. Returns null, or what
  // failed with errno set. Its argument is the child's end of Launched::channel.
  std::function<const char*(int channel)> confine;
};

struct Launched {
  std::shared_ptr<Process> process;
  Fd channel;  // A socket, which the exec closes.
};

// Starts a process that outlives the server, in a session of its own and with no environment. It is
// held back until `record` returns, so no VMM ever runs that a later server could not find. If the
// exec fails, the reason goes to the console. It blocks.
Launched launch(const Launch& plan, const std::function<void(const ProcessIdentity&)>& record);

// Kills it, if there is one, and waits.
Task<> endProcess(std::shared_ptr<Process> process);

// Takes a new machine through `steps`. If they fail, it is destroyed before the failure goes on.
Task<> destroyIfFails(Machine& machine, Task<> steps);

}  // namespace sandlot::vmm
