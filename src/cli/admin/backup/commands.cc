#include "cli/admin/backup/commands.h"

#include "cli/admin/backup/backup.h"
#include "cli/admin/backup/restore.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

fs::path standaloneFolder(const Commands& line) {
  const Settings settings = line.settings();
  Options::require(!settings.isInFleet(),
                   "this is for a standalone server; for a fleet, back up PostgreSQL, the bucket "
                   "and the cluster secret");
  return settings.dataDir;
}

Task<> stopAtSignal(std::stop_source source) {
  co_await stopSignal();
  source.request_stop();
}

// So that an interrupted command clears up after itself.
std::stop_token interruption() {
  const std::stop_source source;
  spawn(stopAtSignal(source));
  return source.get_token();
}

Task<int> runBackup(fs::path dataDir, fs::path file) {
  const std::stop_token stop = interruption();
  const backup::Summary summary = co_await backup::write(dataDir, file, stop);
  print(fmt::format("Wrote {} ({} MiB): sandboxes {}, snapshots {}, template releases {}.\n",
                    printable(file.string()), summary.bytes >> 20, summary.sandboxes,
                    summary.snapshots, summary.releases));
  if (summary.withoutMemory > 0) {
    print(
        fmt::format("Of those sandboxes, {} had a VM. Their disks are in the backup, and their "
                    "memory is not; suspend a sandbox first to keep that too.\n",
                    summary.withoutMemory));
  }
  co_return 0;
}

Task<int> runRestore(fs::path dataDir, fs::path file) {
  const std::stop_token stop = interruption();
  co_await offload([&] { backup::restore(file, dataDir, stop); });
  print(fmt::format("Restored. Start the server with: sandlot serve --data-dir {}\n",
                    shellQuote(dataDir.string())));
  co_return 0;
}

}  // namespace

void declareBackupCommands(Commands& line) {
  const Operands file{.usage = "FILE", .least = 1, .most = 1, .missing = "name the backup's file"};
  line.declare("admin backup", "Copy a standalone server's data into one file, running or not",
               "sandlot admin backup sandlot.tar.zst", file,
               [&] { return runBackup(standaloneFolder(line), line.operands.front()); });
  line.declare("admin restore", "Unpack a backup into an empty data folder",
               "sandlot admin restore sandlot.tar.zst --data-dir /var/lib/sandlot", file,
               [&] { return runRestore(standaloneFolder(line), line.operands.front()); });
}

}  // namespace sandlot::cli
