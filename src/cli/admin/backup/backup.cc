#include "cli/admin/backup/backup.h"

#include <fmt/format.h>
#include <sys/file.h>

#include <vector>

#include "base/defer.h"
#include "cli/admin/backup/format.h"
#include "cli/admin/backup/live_disk.h"
#include "cli/admin/backup/stage.h"
#include "cli/discovery.h"

namespace sandlot::cli::backup {
namespace {

// The lock is on the folder itself, so that root leaves no file there that its owner cannot open.
Fd beginBackup(const fs::path& dataDir, const fs::path& file) {
  if (!fs::exists(dataDir / kDatabaseFileName)) {
    throw Error(Code::NotFound,
                fmt::format("{} has no {}; give --data-dir a standalone server's data folder",
                            dataDir.string(), kDatabaseFileName));
  }
  if (fs::exists(file)) {
    throw Error(Code::Conflict,
                fmt::format("{} exists; name a new file, or remove that one", file.string()));
  }
  Fd lock = openFile(dataDir);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    throw Error(Code::Conflict,
                fmt::format("another backup of {} is under way; wait for it", dataDir.string()));
  }
  return lock;
}

void addTree(Writer& writer, const fs::path& root, const fs::path& name) {
  if (fs::is_regular_file(root / name)) return writer.add(root / name, name);
  if (!fs::exists(root / name)) return;
  for (const auto& entry : fs::directory_iterator(root / name)) {
    addTree(writer, root, name / entry.path().filename());
  }
}

// Returns whether its memory went in too.
bool addSandbox(Writer& writer, const Stage& stage, const std::string& id, const fs::path& staged,
                const fs::path& dataDir) {
  const fs::path name = fs::path("sandboxes") / id;
  addTree(writer, staged, name / "console.log");
  if (!fs::exists(staged / name / "disk")) return false;
  const fs::path copy = staged / "disk";
  copyLiveDisk(staged / name / "disk", copy, dataDir / name);
  const bool isSuspended = stage.isStillSuspended(id);
  writer.add(copy, name / "disk");
  fs::remove(copy);
  if (isSuspended) addTree(writer, staged, name / "snapshot");
  return isSuspended;
}

}  // namespace

Task<Summary> write(fs::path dataDir, fs::path file, std::stop_token stop) {
  const Fd lock = co_await offload([&] { return beginBackup(dataDir, file); });
  const fs::path staged = dataDir / "backing-up";
  const fs::path draft = file.string() + ".partial";
  const Defer cleanUp([&] {
    removeQuietly(staged);
    removeQuietly(draft);
  });
  const Fd output = co_await offload([&] {
    fs::remove_all(staged);
    makePrivateFolder(staged);
    return createSparseFile(draft, 0);
  });
  Stage stage(dataDir, staged);
  const Inventory inventory = co_await stage.fill();

  Summary summary{.sandboxes = inventory.sandboxes.size(),
                  .snapshots = inventory.snapshots.size(),
                  .releases = inventory.releases};
  co_await offload([&] {
    Writer writer(output, staged, inventory.schema, stop);
    // Sandboxes come first, since they alone can change.
    for (const std::string& id : inventory.sandboxes) {
      const bool hadMemory =
          inventory.withVm.contains(id) || fs::exists(staged / "sandboxes" / id / "snapshot");
      const bool hasMemory = addSandbox(writer, stage, id, staged, dataDir);
      if (hadMemory && !hasMemory) ++summary.withoutMemory;
    }
    for (const std::string& id : inventory.snapshots) {
      addTree(writer, staged, fs::path("snapshots") / id);
    }
    addTree(writer, staged, kDatabaseFileName);
    for (const char* name : {"admin-keys.json", "secrets.key", "builds", "bundles", "blobs"}) {
      addTree(writer, staged, name);
    }
    writer.finish();
    output.sync();
    summary.bytes = output.size();
    commitRename(draft, file);
  });
  co_return summary;
}

}  // namespace sandlot::cli::backup
