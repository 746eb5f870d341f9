#include "cli/discovery.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/json.h"
#include "base/process.h"
#include "control/tenants.h"
#include "image/host_disk.h"

namespace sandlot::cli {
namespace {

constexpr int kFormat = 1;
constexpr std::string_view kKeysName = "admin-keys.json";
constexpr std::string_view kAnnouncementName = "server.json";
constexpr std::string_view kFleetMarkName = "fleet.json";

}  // namespace

std::optional<ServerAddress> findServer(const fs::path& dataDir) {
  const auto announced = readDocument(dataDir / kAnnouncementName, kFormat);
  if (!announced || !Process::find({get<pid_t>(*announced, "pid"), getText(*announced, "start")})) {
    return std::nullopt;
  }
  ServerAddress address{getText(*announced, "url"), getText(*announced, "data_url")};
  address.domain = getText(*announced, "domain");
  address.publicUrl = getOptional<std::string>(*announced, "public_url").value_or(address.url);
  address.publicDataUrl =
      getOptional<std::string>(*announced, "public_data_url").value_or(address.dataUrl);
  loadAdminKeys(dataDir, address);
  return address;
}

Fd claimDataFolder(const fs::path& dataDir) {
  image::makeDurableFolder(dataDir);
  if (auto lock = tryLockFile(dataDir / "server.lock")) return std::move(*lock);
  const auto other = findServer(dataDir);
  throw Error(Code::Conflict,
              fmt::format("another server is already using {}{}; stop it, or give this one another "
                          "--data-dir",
                          dataDir.string(), other ? ", at " + other->url : ""));
}

void requireFolderKind(const fs::path& dataDir, bool isFleet) {
  const bool isMarked = readDocument(dataDir / kFleetMarkName, kFormat).has_value();
  if (isFleet && fs::exists(dataDir / kDatabaseFileName)) {
    throw Error(Code::FailedPrecondition,
                fmt::format("{} is a standalone server's data folder; give this process another "
                            "--data-dir. docs/postgres.md tells how to move the data to a fleet",
                            dataDir.string()));
  }
  if (!isFleet && isMarked) {
    throw Error(
        Code::FailedPrecondition,
        fmt::format("{} is the data folder of a fleet's process; pass that fleet's --config, "
                    "or give a standalone server another --data-dir",
                    dataDir.string()));
  }
  if (isFleet && !isMarked) writeDocument(dataDir / kFleetMarkName, kFormat, {});
}

void saveAdminKeys(const fs::path& dataDir, const ServerAddress& address) {
  writeDocument(dataDir / kKeysName, kFormat,
                {{"native", address.apiKey}, {"e2b", address.e2bApiKey}});
}

void loadAdminKeys(const fs::path& dataDir, ServerAddress& address) {
  const fs::path path = dataDir / kKeysName;
  if (!fs::exists(path)) {
    saveAdminKeys(dataDir, {.apiKey = control::newKeySecret(control::Surface::Native),
                            .e2bApiKey = control::newKeySecret(control::Surface::E2b)});
  }
  const json::value keys = readDocument(path, kFormat).value();
  address.apiKey = getText(keys, "native");
  address.e2bApiKey = getText(keys, "e2b");
}

void announceServer(const fs::path& dataDir, const ServerAddress& address) {
  // On a full disk, the earlier server's file makes the room for this one.
  fs::remove(dataDir / kAnnouncementName);
  const ProcessIdentity self = ProcessIdentity::of(getpid()).value();
  writeDocument(dataDir / kAnnouncementName, kFormat,
                {{"pid", self.pid},
                 {"start", self.start},
                 {"url", address.url},
                 {"data_url", address.dataUrl},
                 {"public_url", address.publicUrl},
                 {"public_data_url", address.publicDataUrl},
                 {"domain", address.domain}},
                Durability::Crash);
}

}  // namespace sandlot::cli
