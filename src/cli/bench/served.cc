#include <unistd.h>

#include <csignal>

#include "base/crypto.h"
#include "base/ids.h"
#include "cli/api_client.h"
#include "cli/bench/subject.h"
#include "http/sse.h"
#include "vmm/launch.h"

namespace sandlot::cli {
namespace {

// Idle sandboxes use little of what they are promised, so admission is taken out of the way.
std::string configurationFor(const Settings& settings, const fs::path& folder) {
  const auto text = [](std::string_view value) { return json::serialize(json::value(value)); };
  const vmm::Options& vmm = settings.vmm;
  const std::string jailer = vmm.jailerPath.empty() ? "" : "jailer_path = " + text(vmm.jailerPath);
  return fmt::format(
      "data_dir = {}\ncache_dir = {}\nlisten = '127.0.0.1:0'\ndata_listen = '127.0.0.1:0'\n"
      "[capacity]\nmemory_mib = 1048576\n"
      "[vmm]\nkind = '{}'\naccel = '{}'\nconfinement = '{}'\nqemu_path = {}\n"
      "firecracker_path = {}\n{}\njail_first_uid = {}\njail_uid_count = {}\n"
      "firecracker_disk_mib_per_second = {}\nfirecracker_disk_iops = {}\n",
      text(folder.string()), text(settings.cacheDir.string()), vmm::kKindNames[vmm.kind],
      vmm::kAcceleratorNames[vmm.accelerator], vmm::kConfinementNames[vmm.confinement],
      text(vmm.qemuPath), text(vmm.firecrackerPath), jailer, vmm.jailUids.first, vmm.jailUids.count,
      vmm.diskLimits.mibPerSecond, vmm.diskLimits.operationsPerSecond);
}

Task<> awaitReady(FdStream& log) {
  std::string text;
  while (text.find(" ready\n") == std::string::npos) {
    std::array<char, 4096> buffer;
    const size_t count = co_await log.read(buffer);
    if (count == 0) throw Error(Code::Internal, "the benchmark's server did not start:\n" + text);
    text.append(buffer.data(), count);
  }
}

class Served final : public Subject {
 public:
  Served(std::shared_ptr<Process> server, std::unique_ptr<FdStream> log, fs::path folder)
      : server_(std::move(server)),
        log_(std::move(log)),
        folder_(std::move(folder)),
        address_(findServer(folder_).value()),
        api_(address_),
        streams_(http::Url::parse(address_.url)) {}

  Task<Duration> createAndRun() override {
    json::object request;
    request["template"] = "base";
    const Deadline start = Deadline::clock::now();
    const json::value created = co_await api_.perform("POST", "/sandboxes", request);
    ids_.push_back(getText(created, "target_id"));
    co_return co_await run(ids_.back(), start);
  }

  Task<std::vector<pid_t>> processes() override {
    std::vector<pid_t> pids{server_->pid()};
    for (const std::string& id : ids_) {
      pids.push_back(vmm::MachineRecord::read(folder_ / "sandboxes" / id).value().process.pid);
    }
    co_return pids;
  }

  Task<> deleteAll() override {
    const auto ids = std::exchange(ids_, {});
    for (const std::string& id : ids) co_await api_.perform("DELETE", "/sandboxes/" + id);
  }

  Task<> close() override {
    co_await attempt(deleteAll());
    server_->signal(SIGTERM);
    co_await server_->wait();
  }

 private:
  Task<Duration> run(std::string id, Deadline start) {
    http::RequestHead head{"POST", "/v1/sandboxes/" + id + "/commands"};
    head.headers.set("Authorization", "Bearer " + address_.apiKey);
    head.headers.set("Accept", "text/event-stream");
    head.headers.set("Content-Type", "application/json");
    head.headers.set("Idempotency-Key", newId(""));
    const std::string body =
        json::serialize(json::object{{"command", json::value_from(kBenchCommand)}});
    const auto call = co_await streams_.start(head, body.size());
    co_await call->write(body);
    co_await call->end();
    co_await call->response();

    http::EventReader reader;
    std::string output;
    Duration taken{};
    while (true) {
      std::array<char, 4096> buffer;
      const size_t count = co_await call->read(buffer);
      if (count == 0) break;
      reader.feed({buffer.data(), count});
      while (const auto event = reader.next()) {
        if (event->name != "stdout") continue;
        if (output.empty()) taken = elapsedSince(start);
        output += fromBase64(getText(json::parse(event->data), "data_base64")).value();
      }
    }
    requireBenchOutput(output);
    co_return taken;
  }

  std::shared_ptr<Process> server_;
  std::unique_ptr<FdStream> log_;  // Kept open. The few lines still to come fit in the pipe.
  fs::path folder_;
  ServerAddress address_;
  ApiClient api_;
  http::Client streams_;
  std::vector<std::string> ids_;
};

}  // namespace

Task<std::unique_ptr<Subject>> startServed(Settings settings, fs::path folder) {
  makePrivateFolder(folder);
  writeFile(folder / "config.toml", configurationFor(settings, folder));
  Pipe pipe = Pipe::make();
  const auto server = startProgram({fs::read_symlink("/proc/self/exe"), "serve", "--data-dir",
                                    folder, "--config", folder / "config.toml"},
                                   {.errors = pipe.writer.get()});
  pipe.writer.close();
  auto log = std::make_unique<FdStream>(std::move(pipe.reader));
  co_await awaitReady(*log);
  co_return std::make_unique<Served>(server, std::move(log), folder);
}

}  // namespace sandlot::cli
