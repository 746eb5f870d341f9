#include "cli/admin/backup/live_disk.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "image/snapshot_disk.h"
#include "vmm/launch.h"

namespace sandlot::cli::backup {
namespace {

constexpr int kPassesWhileRunning = 3;
// Writes that were under way still arrive after the signal.
constexpr int kPassesWhileHeld = 8;

// Stops a process. A child lets it go on, so that it does even if this process is killed.
class Standstill {
 public:
  explicit Standstill(const Process& process)
      : lifeline_(Pipe::make()), child_(checked(fork(), "start a process")) {
    if (child_ == 0) {
      setsid();
      lifeline_.writer.close();
      char none = 0;
      TEMP_FAILURE_RETRY(read(lifeline_.reader.get(), &none, 1));
      process.signal(SIGCONT);
      _exit(0);
    }
    process.signal(SIGSTOP);
  }
  Standstill(const Standstill&) = delete;
  Standstill& operator=(const Standstill&) = delete;

  ~Standstill() {
    lifeline_.writer.close();
    TEMP_FAILURE_RETRY(waitpid(child_, nullptr, 0));
  }

 private:
  Pipe lifeline_;
  pid_t child_;
};

bool catchesUp(image::DiskCapture& capture, int passes) {
  for (int pass = 0; pass < passes; ++pass) {
    capture.catchUp();
    if (!capture.isBehind()) return true;
  }
  return false;
}

}  // namespace

void copyLiveDisk(const fs::path& disk, const fs::path& target, const fs::path& sandboxFolder) {
  image::DiskCapture capture(disk, target, {});
  if (catchesUp(capture, kPassesWhileRunning)) return;
  const auto record = vmm::MachineRecord::read(sandboxFolder);
  const auto process = record ? Process::find(record->process) : nullptr;
  std::optional<Standstill> standstill;
  if (process) standstill.emplace(*process);
  if (catchesUp(capture, kPassesWhileHeld)) return;
  throw Error(Code::Conflict,
              fmt::format("the disk of {} could not be seen at rest; pause the sandbox, or raise "
                          "fs.inotify.max_user_instances, and try again",
                          sandboxFolder.filename().string()));
}

}  // namespace sandlot::cli::backup
