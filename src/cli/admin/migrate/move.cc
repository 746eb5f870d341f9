#include "cli/admin/migrate/move.h"

#include "base/ids.h"
#include "base/scratch_folder.h"
#include "cli/discovery.h"
#include "cli/output.h"
#include "control/builds/builds.h"
#include "control/catalog/fleet/sweep.h"
#include "control/fleet/cluster_secret.h"
#include "image/depot.h"
#include "image/library_files.h"
#include "node/archive/export.h"
#include "store/builds.h"
#include "store/depot/bundles.h"
#include "store/operations.h"
#include "store/releases.h"
#include "store/sandboxes.h"
#include "store/secrets.h"
#include "store/snapshots.h"
#include "store/tables.h"
#include "store/tenants.h"

namespace sandlot::cli {
namespace {

using store::State;
using store::Transaction;

// The records that have files.
struct Inventory {
  std::string managingOrganizationId;
  std::map<std::string, image::Release> releases;  // By digest.
  std::vector<store::Snapshot> snapshots;
  std::vector<store::Sandbox> sandboxes;
  std::set<std::string> buildIds;
  bool hasSecrets = false;
};

Error notAtRest(const std::string& sandboxId, std::string_view how) {
  return {Code::FailedPrecondition,
          fmt::format("{} {}; start the standalone server, stop it with SIGTERM and without "
                      "--keep-running, and try again",
                      sandboxId, how)};
}

Inventory takeInventory(Transaction& transaction) {
  Inventory found;
  const auto managing = store::findManagingOrganization(transaction);
  if (!managing)
    throw Error(Code::FailedPrecondition, "the server never started; there is nothing to move");
  found.managingOrganizationId = managing->id;
  for (const json::value& document : store::releaseDocuments(transaction)) {
    const image::Release release = image::Release::fromJson(document);
    found.releases[release.digest] = release;
  }
  store::SnapshotFilter filter{
      .tiers = {store::Tier::Manual, store::Tier::Periodic, store::Tier::Checkpoint}};
  for (const auto& organization : store::listOrganizations(transaction, "", INT32_MAX)) {
    filter.organizationId = organization.id;
    std::ranges::move(store::listSnapshots(transaction, filter),
                      std::back_inserter(found.snapshots));
  }
  found.sandboxes = store::undeletedSandboxes(transaction);
  for (const store::Sandbox& sandbox : found.sandboxes) {
    const State state = sandbox.state;
    if (state == State::Suspended || state == State::Stopped || state == State::Failed) continue;
    throw notAtRest(sandbox.id, fmt::format("is {}", store::kStateNames[state]));
  }
  if (const auto unfinished = store::unfinishedOperations(transaction); !unfinished.empty()) {
    throw notAtRest(unfinished.front().sandboxId, "has an unfinished operation");
  }
  found.buildIds = store::buildIds(transaction);
  found.hasSecrets = store::hasSecrets(transaction);
  return found;
}

// Whether the fleet has this very installation. It throws if it has another.
bool hasArrived(Transaction& fleet, const Inventory& inventory) {
  const auto managing = store::findManagingOrganization(fleet);
  if (!managing || managing->id == inventory.managingOrganizationId) return managing.has_value();
  throw Error(Code::Conflict,
              "the fleet's database holds other data, and the two cannot be merged; name an empty "
              "database, and start no gateway or node on it before the move");
}

// By key. It blocks.
std::map<std::string, image::Bundle> wholeBundles(const fs::path& dataDir,
                                                  const image::Library& library) {
  std::map<std::string, image::Bundle> bundles;
  const auto isHere = [&](const auto& file) { return fs::exists(library.blob(file.second)); };
  if (!fs::exists(dataDir / "bundles")) return bundles;
  for (const fs::path& file : fs::directory_iterator(dataDir / "bundles")) {
    const auto bundle = file.extension() == ".json" ? image::readBundle(file) : std::nullopt;
    if (bundle && std::ranges::all_of(bundle->blobs, isHere)) bundles[file.stem()] = *bundle;
  }
  return bundles;
}

class Move {
 public:
  explicit Move(Settings settings)
      : settings_(std::move(settings)), library_(settings_.dataDir, settings_.cacheDir) {}

  Task<> run() {
    co_await offload([&] { open(); });
    inventory_ = co_await source_->read(&takeInventory);
    if (inventory_.hasSecrets && !vault_) {
      throw Error(
          Code::FailedPrecondition,
          "the data folder's secrets.key is missing, and its secrets cannot be read without "
          "it; restore it from a backup");
    }
    co_await offload([&] { fleet_ = store::openPostgres(settings_.postgres); });
    const bool isDone = co_await fleet_->read(
        [&](Transaction& transaction) { return hasArrived(transaction, inventory_); });
    if (isDone) {
      co_return print("The fleet has this installation already. Nothing was copied again.\n");
    }
    depot_.emplace(*fleet_, *objects_);
    library_.share(*depot_);
    co_await control::requireOwnBucket(*depot_);
    co_await copyFiles();
    co_await copyRecords();
    print(fmt::format(
        "Copied to the fleet: sandboxes {}, snapshots {}, template releases {}.\n"
        "Start the fleet now, and do not start the standalone server beside it.\n",
        inventory_.sandboxes.size(), inventory_.snapshots.size(), inventory_.releases.size()));
  }

 private:
  void open() {
    const fs::path& folder = settings_.dataDir;
    if (!fs::exists(folder / kDatabaseFileName)) {
      throw Error(Code::NotFound, fmt::format("{} has no {}; give --data-dir the standalone "
                                              "server's data folder",
                                              folder.string(), kDatabaseFileName));
    }
    lock_ = tryLockFile(folder / "server.lock");
    if (!lock_) {
      throw Error(Code::Conflict,
                  fmt::format("a server is running on {}; stop it first", folder.string()));
    }
    secret_ = control::ClusterSecret::load(settings_.cluster.secretFile);
    vault_ = egress::Vault::load(folder / "secrets.key");
    objects_ = store::openS3(settings_.s3);
    // The records are changed on their way, and their schema may be, so a copy is opened.
    scratch_.emplace();
    for (const char* suffix : {"", "-wal"}) {
      const std::string name = std::string(kDatabaseFileName) + suffix;
      if (fs::exists(folder / name)) fs::copy_file(folder / name, scratch_->path() / name);
    }
    source_ = store::openSqlite(scratch_->path() / kDatabaseFileName);
  }

  Task<> copyFiles() {
    for (const auto& [digest, release] : inventory_.releases) {
      complain(fmt::format("copying a release of {}", release.name));
      co_await library_.secure(digest, release.layers);
    }
    for (const store::Snapshot& snapshot : inventory_.snapshots) {
      complain("copying " + snapshot.id);
      const image::Release release = releaseOf(snapshot.templateDigest);
      co_await node::exportSnapshot(library_, settings_.dataDir, snapshot.id, release.layers);
    }
    for (store::Sandbox& sandbox : inventory_.sandboxes) co_await archive(sandbox);
    co_await copyBundles();
    co_await copyBuildLogs();
  }

  // They spare the fleet from making the kernel, the built-in templates and base snapshots again.
  Task<> copyBundles() {
    const auto pinned = co_await offload([&] { return wholeBundles(settings_.dataDir, library_); });
    for (const auto& [key, bundle] : pinned) {
      complain("copying " + key);
      const store::SharedBundle shared{
          key, newId("bnd_"),
          getOptional<std::string>(bundle.labels, image::kReleaseLabel).value_or(""),
          image::bundleToJson(bundle)};
      std::vector<std::string> digests;
      for (const auto& [name, digest] : bundle.blobs) digests.push_back(digest);
      co_await library_.secure(shared.id, digests);
      bundles_.push_back(shared);
    }
  }

  Task<> copyBuildLogs() {
    for (const std::string& id : inventory_.buildIds) {
      const fs::path file = settings_.dataDir / "builds" / "logs" / (id + ".json");
      const bool exists = co_await offload([&] { return fs::exists(file); });
      if (exists) co_await objects_->upload(std::string(control::kBuildLogPrefix) + id, file);
    }
  }

  Task<> archive(store::Sandbox& sandbox) {
    complain("copying " + sandbox.id);
    const node::SandboxSpec spec{.id = sandbox.id,
                                 .release = releaseOf(sandbox.templateDigest),
                                 .shape = sandbox.shape,
                                 .archive = newId("snap_")};
    try {
      const std::string platform = co_await node::exportSandbox(library_, settings_.dataDir, spec);
      sandbox.archive = store::Archive{spec.archive, platform, now(), true};
    } catch (const Error& error) {
      // A failed sandbox may have lost its disk.
      if (error.code() != Code::NotFound || sandbox.state != State::Failed) throw;
    }
  }

  image::Release releaseOf(const std::string& digest) const {
    const auto found = inventory_.releases.find(digest);
    return found == inventory_.releases.end() ? image::Release() : found->second;
  }

  Task<> copyRecords() {
    const std::vector<store::Table> tables = co_await source_->write([&](Transaction& transaction) {
      for (const auto& sandbox : inventory_.sandboxes) store::saveSandbox(transaction, sandbox);
      for (const auto& bundle : bundles_) store::addBundle(transaction, bundle);
      if (vault_) secret_->importVault(transaction, *vault_);
      return store::readAllTables(transaction);
    });
    co_await fleet_->write([&](Transaction& transaction) {
      if (!hasArrived(transaction, inventory_)) store::insertTables(transaction, tables);
    });
  }

  Settings settings_;
  std::optional<Fd> lock_;
  std::optional<control::ClusterSecret> secret_;
  std::optional<egress::Vault> vault_;
  std::optional<ScratchFolder> scratch_;
  std::unique_ptr<store::Database> source_;
  std::unique_ptr<store::Database> fleet_;
  std::unique_ptr<store::Objects> objects_;
  std::optional<image::Depot> depot_;
  image::Library library_;
  Inventory inventory_;
  std::vector<store::SharedBundle> bundles_;
};

}  // namespace

Task<int> moveToFleet(Settings settings) {
  Move move(std::move(settings));
  co_await move.run();
  co_return 0;
}

}  // namespace sandlot::cli
