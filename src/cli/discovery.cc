#include "cli/discovery.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/json.h"
#include "base/process.h"
#include "control/tenants.h"

namespace sandlot::cli {
namespace {

constexpr int kFormat = 1;
constexpr std::string_view kKeysName = "admin-keys.json";
constexpr std::string_view kAnnouncementName = "server.json";

}  // namespace

std::optional<ServerAddress> findServer(const fs::path& dataDir) {
  const auto announced = readDocument(dataDir / kAnnouncementName, kFormat);
  if (!announced || !Process::find({get<pid_t>(*announced, "pid"), getText(*announced, "start")})) {
    return std::nullopt;
  }
  ServerAddress address{getText(*announced, "url"), getText(*announced, "data_url")};
  address.domain = getText(*announced, "domain");
  loadAdminKeys(dataDir, address);
  return address;
}

Fd claimDataFolder(const fs::path& dataDir) {
  makePrivateFolder(dataDir);
  if (auto lock = tryLockFile(dataDir / "server.lock")) return std::move(*lock);
  const auto other = findServer(dataDir);
  throw Error(Code::Conflict,
              fmt::format("another server is already using {}{}; stop it, or give this one another "
                          "--data-dir",
                          dataDir.string(), other ? ", at " + other->url : ""));
}

void loadAdminKeys(const fs::path& dataDir, ServerAddress& address) {
  const fs::path path = dataDir / kKeysName;
  if (!fs::exists(path)) {
    writeDocument(path, kFormat,
                  {{"native", control::newKeySecret(control::Surface::Native)},
                   {"e2b", control::newKeySecret(control::Surface::E2b)}});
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
                 {"domain", address.domain}},
                Durability::Crash);
}

}  // namespace sandlot::cli
