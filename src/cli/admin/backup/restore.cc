#include "cli/admin/backup/restore.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <vector>

#include "base/defer.h"
#include "base/error.h"
#include "cli/admin/backup/format.h"
#include "cli/discovery.h"

namespace sandlot::cli::backup {
namespace {

// All but what a new file system has.
std::vector<fs::path> contentsOf(const fs::path& folder) {
  std::vector<fs::path> paths;
  if (fs::exists(folder)) paths.assign(fs::directory_iterator(folder), {});
  std::erase(paths, folder / "lost+found");
  return paths;
}

// Root may restore for a server that runs as the folder's owner.
void handOver(const fs::path& path, const struct stat& dataFolder) {
  if (geteuid() == 0) {
    checked(lchown(path.c_str(), dataFolder.st_uid, dataFolder.st_gid), "change a file's owner");
  }
  if (!fs::is_directory(path)) return;
  fs::permissions(path, fs::perms::owner_all);
  for (const fs::path& inner : contentsOf(path)) handOver(inner, dataFolder);
  syncPath(path);
}

}  // namespace

void restore(const fs::path& backup, const fs::path& dataDir, const std::stop_token& stop) {
  if (!contentsOf(dataDir).empty()) {
    throw Error(Code::FailedPrecondition,
                fmt::format("{} is not empty; give --data-dir a new folder, or move that one aside",
                            dataDir.string()));
  }
  const Fd lock = claimDataFolder(dataDir);
  Defer undo([&] {
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(dataDir, unreadable)) {
      if (entry.path().filename() != "lost+found") removeQuietly(entry.path());
    }
  });
  const fs::path draft = dataDir / "restoring";
  makePrivateFolder(draft);
  unpack(backup, draft, stop);
  // A server that found the files without their records would remove them as garbage.
  fs::rename(draft / kDatabaseFileName, dataDir / kDatabaseFileName);
  for (const fs::path& part : contentsOf(draft)) fs::rename(part, dataDir / part.filename());
  fs::remove(draft);
  struct stat dataFolder{};
  checked(stat(dataDir.c_str(), &dataFolder), "read the data folder's owner");
  for (const fs::path& part : contentsOf(dataDir)) handOver(part, dataFolder);
  syncPath(dataDir);
  undo.dismiss();
}

}  // namespace sandlot::cli::backup
