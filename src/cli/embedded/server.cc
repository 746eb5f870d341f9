#include "cli/embedded/server.h"

#include "base/ids.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

// A data folder for one run. It takes over one that a killed run has left, since only a server
// started on that folder can end its VM.
class RunFolder {
 public:
  explicit RunFolder(const fs::path& cacheDir) : parent_(cacheDir / "runs") {
    makePrivateFolder(parent_);
    const Fd turn = lockFile(parent_ / ".lock");
    for (const auto& entry : fs::directory_iterator(parent_)) {
      inherited_ = entry.is_directory() && claim(entry.path());
      if (inherited_) return;
    }
    const fs::path fresh = parent_ / newId("");
    makePrivateFolder(fresh);
    claim(fresh);
  }

  ~RunFolder() {
    try {
      const Fd turn = lockFile(parent_ / ".lock");
      removeQuietly(path_);
    } catch (const Error& error) {
      complain(error.what());
    }
  }

  const fs::path& path() const { return path_; }
  bool inherited() const { return inherited_; }

 private:
  bool claim(const fs::path& folder) {
    path_ = folder;
    lock_ = tryLockFile(folder / "run.lock");
    return lock_.has_value();
  }

  fs::path parent_;
  fs::path path_;
  std::optional<Fd> lock_;
  bool inherited_ = false;
};

Task<> useOnceClean(Server& server, bool inherited, const std::function<Task<>(Server&)>& use) {
  if (inherited) {
    const auto api = std::make_shared<ApiClient>(server.address());
    co_await deleteEverything(api);
  }
  co_await use(server);
}

}  // namespace

Task<> withEmbeddedServer(Settings settings, std::function<Task<>(Server&)> use) {
  const RunFolder folder(settings.cacheDir);
  settings.dataDir = folder.path();
  settings.listen = settings.dataListen = "127.0.0.1:0";
  settings.tlsCertificate = settings.tlsKey = fs::path();
  settings.keepRunning = false;
  settings.pools.clear();
  settings.vmm.startsAhead = false;
  settings.leaveFleet();
  settings.logLevel = log::Level::Warning;
  log::setLevel(settings.logLevel);
  Server* server = co_await Server::start(settings);
  const auto failure = co_await attempt(useOnceClean(*server, folder.inherited(), use));
  co_await server->stop();
  if (failure) throw Error(*failure);
}

Task<> deleteEverything(Api api) {
  const json::array sandboxes = co_await api->listSandboxes();
  std::vector<Task<>> deletes;
  for (const auto& sandbox : sandboxes) {
    deletes.push_back(discardSandbox(api, getText(sandbox, "id")));
  }
  co_await allOf(std::move(deletes));
  const json::array snapshots = co_await api->listAll("/snapshots");
  for (const auto& snapshot : snapshots) {
    co_await api->send("DELETE", "/snapshots/" + getText(snapshot, "id"));
  }
}

}  // namespace sandlot::cli
