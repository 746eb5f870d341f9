#include "cli/bench/bench_server.h"

#include <csignal>

#include "base/crypto.h"
#include "base/ids.h"
#include "http/sse.h"
#include "vmm/launch.h"

namespace sandlot::cli {
namespace {

constexpr size_t kSmallestEventRead = 4 << 10;
constexpr size_t kLargestEventRead = 128 << 10;

// Idle sandboxes use little of what they are promised, so admission is taken out of the way.
std::string configurationFor(const Settings& settings, const fs::path& folder) {
  const auto text = [](std::string_view value) { return json::serialize(json::value(value)); };
  const vmm::Options& vmm = settings.vmm;
  const std::string jailer = vmm.jailerPath.empty() ? "" : "jailer_path = " + text(vmm.jailerPath);
  return fmt::format(
      "data_dir = {}\ncache_dir = {}\nlisten = '127.0.0.1:0'\ndata_listen = '127.0.0.1:0'\n"
      "pools = []\n"
      "[capacity]\nmemory_mib = 1048576\n"
      "[vmm]\nkind = '{}'\naccel = '{}'\nconfinement = '{}'\nqemu_path = {}\n"
      "firecracker_path = {}\n{}\njail_first_uid = {}\njail_uid_count = {}\n"
      "firecracker_disk_mib_per_second = {}\nfirecracker_disk_iops = {}\n{}",
      text(folder.string()), text(settings.cacheDir.string()), vmm::kKindNames[vmm.kind],
      vmm::kAcceleratorNames[vmm.accelerator], vmm::kConfinementNames[vmm.confinement],
      text(vmm.qemuPath), text(vmm.firecrackerPath), jailer, vmm.jailUids.first, vmm.jailUids.count,
      vmm.diskLimits.mibPerSecond, vmm.diskLimits.operationsPerSecond,
      vmm.startsAhead ? "" : "start_ahead = false\n");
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

// A server whose log is not read would stall.
Task<> discard(std::unique_ptr<FdStream> log) {
  std::array<char, 4096> buffer;
  for (size_t count = 1; count > 0;) count = co_await log->read(buffer);
}

}  // namespace

Task<> BenchServer::serve(const BenchRun& run, std::string tables, const Work& work) {
  return serveOn(run, run.folder / "served", std::move(tables), work);
}

Task<> BenchServer::serveOn(const BenchRun& run, fs::path folder, std::string tables,
                            const Work& work) {
  makePrivateFolder(folder);
  const auto server = co_await start(folder, configurationFor(run.settings, folder) + tables);
  const auto failure = co_await attempt(work(*server));
  co_await attempt(server->deleteAll());
  co_await server->stop();
  if (failure) throw Error(*failure);
}

Task<Comparisons> BenchServer::measure(const BenchRun& run, Measure* measure) {
  Comparisons rows;
  const Work work = [&](BenchServer& server) { return measure(run, server, rows); };
  co_await serve(run, "", work);
  co_return rows;
}

Task<std::unique_ptr<BenchServer>> BenchServer::start(fs::path folder, std::string configuration) {
  writeFile(folder / "config.toml", configuration);
  Pipe pipe = Pipe::make();
  const auto process = startProgram({fs::read_symlink("/proc/self/exe"), "serve", "--data-dir",
                                     folder, "--config", folder / "config.toml"},
                                    {.errors = pipe.writer.get()});
  pipe.writer.close();
  auto log = std::make_unique<FdStream>(std::move(pipe.reader));
  co_await awaitReady(*log);
  spawn(discard(std::move(log)));
  co_return std::make_unique<BenchServer>(process, folder);
}

Task<> BenchServer::stop() {
  process_->signal(SIGTERM);
  co_await process_->wait();
}

BenchServer::BenchServer(std::shared_ptr<Process> process, fs::path folder)
    : process_(std::move(process)),
      folder_(std::move(folder)),
      address_(findServer(folder_).value()),
      api_(address_),
      streams_(http::Url::parse(address_.url)) {}

pid_t BenchServer::vmmOf(const std::string& id) const {
  return vmm::MachineRecord::read(folder_ / "sandboxes" / id).value().process.pid;
}

Task<std::string> BenchServer::create(json::object request) {
  const json::value created = co_await api_.perform("POST", "/sandboxes", request);
  co_return getText(created, "target_id");
}

Task<std::string> BenchServer::create() { return create({{"template", "base"}}); }

Runner BenchServer::runnerIn(std::string id) {
  return std::bind_front(&BenchServer::stream, this, std::move(id));
}

Task<> BenchServer::stream(std::string id, std::string script, OutputSink sink) {
  http::RequestHead head{"POST", "/v1/sandboxes/" + id + "/commands"};
  head.headers.set("Authorization", "Bearer " + address_.apiKey);
  head.headers.set("Accept", "text/event-stream");
  head.headers.set("Content-Type", "application/json");
  head.headers.set("Idempotency-Key", newId(""));
  const std::string body =
      json::serialize(json::object{{"command", json::array{"sh", "-c", script}}});
  const auto call = co_await streams_.start(head, body.size());
  co_await call->write(body);
  co_await call->end();
  co_await api_.awaitSuccess(*call);

  http::EventReader reader;
  std::vector<char> buffer(kSmallestEventRead);
  bool succeeded = false;
  while (true) {
    const size_t count = co_await call->read(buffer);
    if (count == 0) break;
    reader.feed({buffer.data(), count});
    if (count == buffer.size()) buffer.resize(kLargestEventRead);
    while (const auto event = reader.next()) {
      if (event->name == "process_exited") {
        succeeded = getOptional<int>(json::parse(event->data), "exit_code") == 0;
      } else if (event->name == "stdout") {
        sink(fromBase64(json::parse(event->data).at("data_base64").as_string()).value());
      }
    }
  }
  if (!succeeded) throw commandFailed(script);
}

Task<std::string> BenchServer::run(std::string id, std::string script) {
  return outputOf(runnerIn(std::move(id)), std::move(script));
}

Task<double> BenchServer::greet(std::string id, Deadline start) {
  return cli::greet(runnerIn(std::move(id)), start);
}

Task<> BenchServer::deleteAll() {
  const json::array sandboxes = co_await api_.listSandboxes();
  for (const json::value& sandbox : sandboxes) {
    if (sandbox.at("state") == "suspended") continue;
    co_await api_.perform("DELETE", "/sandboxes/" + getText(sandbox, "id"));
  }
}

}  // namespace sandlot::cli
