#include "cli/admin/backup/stage.h"

#include <fmt/format.h>
#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>

#include "base/scratch_folder.h"
#include "cli/discovery.h"
#include "cli/output.h"
#include "image/snapshot.h"
#include "node/lifecycle.h"
#include "store/releases.h"
#include "store/sandboxes.h"
#include "store/schema.h"
#include "store/snapshots.h"

namespace sandlot::cli::backup {
namespace {

constexpr int kMostRounds = 20;
constexpr const char* kManifestName = "snapshot.json";

// As it is at one moment, whoever is writing to it. Returns its schema.
size_t copyDatabase(const fs::path& from, const fs::path& to) {
  sqlite3* opened = nullptr;
  const int result = sqlite3_open_v2(from.c_str(), &opened, SQLITE_OPEN_READONLY, nullptr);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> database(opened, sqlite3_close);
  const auto check = [&](int code) {
    if (code == SQLITE_OK) return;
    throw Error(Code::Internal,
                fmt::format("cannot copy {}: {}", from.string(), sqlite3_errmsg(opened)));
  };
  check(result);
  sqlite3_busy_timeout(opened, 30'000);
  size_t schema = 0;
  const auto takeSchema = [](void* target, int, char** values, char**) {
    *static_cast<size_t*>(target) = strtoull(values[0], nullptr, 10);
    return 0;
  };
  check(sqlite3_exec(opened, "PRAGMA user_version", takeSchema, &schema, nullptr));
  store::refuseNewerSchema(from.string(), schema);
  // Made here, so that only its owner can read it.
  createSparseFile(to, 0);
  const std::unique_ptr<char, void (*)(void*)> copy(
      sqlite3_mprintf("VACUUM INTO %Q", fs::absolute(to).c_str()), sqlite3_free);
  check(sqlite3_exec(opened, copy.get(), nullptr, nullptr, nullptr));
  return schema;
}

Inventory readInventory(store::Transaction& transaction) {
  using store::State;
  Inventory found{.snapshots = store::snapshotIds(transaction)};
  for (const json::value& document : store::releaseDocuments(transaction)) {
    const image::Release release = image::Release::fromJson(document);
    found.layers.insert(release.layers.begin(), release.layers.end());
    ++found.releases;
  }
  for (const store::Sandbox& sandbox : store::undeletedSandboxes(transaction)) {
    // The server that is given the backup does these two steps again.
    if (sandbox.state == State::Creating || sandbox.state == State::Deleting) continue;
    found.sandboxes.insert(sandbox.id);
    if (node::isResident(sandbox.state)) found.withVm.insert(sandbox.id);
  }
  return found;
}

bool isSameFile(const fs::path& left, const fs::path& right) {
  std::error_code absent;
  return fs::equivalent(left, right, absent);
}

}  // namespace

// A record goes before its files do. So what one round misses is gone from the next one's records,
// unless it had no files to begin with.
Task<Inventory> Stage::fill() {
  std::set<std::string> missedBefore;
  for (int round = 0; round < kMostRounds; ++round) {
    Inventory inventory = co_await copyRecords();
    std::set<std::string> missed = co_await offload([&] { return linkFiles(inventory); });
    if (std::ranges::includes(missedBefore, missed)) {
      for (const std::string& name : missed) complain(name + " has a record, and lacks its files");
      co_return inventory;
    }
    missedBefore = std::move(missed);
  }
  throw Error(Code::Conflict,
              "sandboxes or snapshots were deleted faster than the backup could take hold of "
              "them; try again at a quieter time");
}

// A wake takes the snapshot away before the disk changes.
bool Stage::isStillSuspended(const std::string& sandboxId) const {
  const fs::path name = fs::path("sandboxes") / sandboxId / "snapshot" / kManifestName;
  return isSameFile(dataDir_ / name, folder_ / name);
}

Task<Inventory> Stage::copyRecords() {
  std::optional<ScratchFolder> scratch;
  std::unique_ptr<store::Database> database;
  const size_t schema = co_await offload([&] {
    const size_t found = copyDatabase(dataDir_ / kDatabaseFileName, folder_ / kDatabaseFileName);
    // Opening it may migrate it, and the backup must stay good for the version that wrote the data.
    const fs::path second = scratch.emplace(folder_).path() / kDatabaseFileName;
    fs::copy_file(folder_ / kDatabaseFileName, second);
    database = store::openSqlite(second);
    return found;
  });
  Inventory inventory = co_await database->read(&readInventory);
  inventory.schema = schema;
  co_return inventory;
}

std::set<std::string> Stage::linkFiles(const Inventory& inventory) {
  std::set<std::string> missed;
  for (const std::string& id : inventory.sandboxes) {
    if (!linkSandbox(fs::path("sandboxes") / id)) missed.insert(id);
  }
  for (const std::string& id : inventory.snapshots) {
    if (!linkSnapshot(fs::path("snapshots") / id)) missed.insert(id);
  }
  for (const char* name : {"bundles", "blobs", "builds/logs"}) linkFolder(name);
  for (const char* name : {"admin-keys.json", "secrets.key"}) link(name);
  for (const auto* blobs : {&inventory.layers, &std::as_const(foundations_)}) {
    for (const std::string& blob : *blobs) {
      if (!fs::exists(folder_ / "blobs" / blob)) missed.insert("the blob " + blob);
    }
  }
  return missed;
}

// The memory comes first, so that isStillSuspended() vouches for the disk too.
bool Stage::linkSandbox(const fs::path& name) {
  if (fs::exists(folder_ / name / "disk")) return true;
  linkSnapshot(name / "snapshot");
  if (const auto console = readFileIfPresent(dataDir_ / name / "console.log")) {
    fs::create_directories(folder_ / name);
    writeFile(folder_ / name / "console.log", *console);
  }
  return link(name / "disk");
}

// A snapshot's folder comes and goes by a rename, so it is whole while its manifest is there.
bool Stage::linkSnapshot(const fs::path& name) {
  const fs::path manifest = name / kManifestName;
  if (fs::exists(folder_ / manifest)) return true;
  if (!link(manifest)) return false;
  linkFolder(name);
  if (!isSameFile(dataDir_ / manifest, folder_ / manifest)) {
    fs::remove_all(folder_ / name);
    return false;
  }
  const auto foundation = image::Snapshot::foundationIn(folder_ / name);
  for (const std::string& blob : foundation.value_or(image::Foundation()).blobs()) {
    foundations_.insert(blob);
  }
  return true;
}

void Stage::linkFolder(const fs::path& name) const {
  std::error_code failure;
  const std::vector<fs::path> files(fs::directory_iterator(dataDir_ / name, failure), {});
  if (failure && failure.value() != ENOENT) {
    throwSystemError("list " + (dataDir_ / name).string(), failure.value());
  }
  for (const fs::path& file : files) {
    const bool isPassing =
        file.filename() == "draft" || file.extension() == ".new" || file.extension() == ".flat";
    if (!isPassing) link(name / file.filename());
  }
}

// False if there is no such file.
bool Stage::link(const fs::path& name) const {
  if (!fs::exists(dataDir_ / name)) return false;
  fs::create_directories((folder_ / name).parent_path());
  if (::link((dataDir_ / name).c_str(), (folder_ / name).c_str()) == 0 || errno == EEXIST) {
    return true;
  }
  if (errno == ENOENT) return false;
  throwSystemError("link " + (dataDir_ / name).string());
}

}  // namespace sandlot::cli::backup
