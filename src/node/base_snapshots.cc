#include "node/base_snapshots.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <csignal>

#include "base/ids.h"
#include "base/log.h"
#include "image/built_in.h"
#include "image/snapshot.h"
#include "node/guest.h"

namespace sandlot::node {
namespace {

// Rises when make() would give a snapshot that should replace the older ones.
constexpr int kRecipeVersion = 1;

Task<> capture(Guest& guest, link::Identity identity, vmm::SavedFiles files) {
  const link::Agent agent = guest.agent(kStartPatience);
  co_await agent.identify(identity);
  co_await warmUp(agent);
  co_await agent.flush();
  co_await guest.machine().pause();
  co_await guest.machine().save(files);
}

}  // namespace

Task<> warmUp(link::Agent agent) {
  for (const char* shell : {"sh", "bash"}) {
    const link::Command command{.id = newId("warm_"), .arguments = {shell, "-lc", "true"}};
    try {
      co_await agent.start(command);
    } catch (const Error& error) {
      // An image need not have a shell.
      if (error.code() == Code::InvalidRequest) continue;
      throw;
    }
    const auto output = agent.readOutput(command.id);
    for (bool exited = false; !exited;) {
      const link::OutputEvent event = co_await output->next();
      exited = std::holds_alternative<link::Exit>(event);
    }
  }
}

link::Identity identityOf(const SandboxSpec& spec) {
  link::Identity identity{.hostname = "sandbox",
                          .environment = spec.environment,
                          .user = spec.release.user,
                          .workdir = spec.release.workdir};
  identity.environment.insert(spec.release.environment.begin(), spec.release.environment.end());
  if (!spec.id.empty()) identity.environment["SANDLOT_SANDBOX_ID"] = spec.id;
  return identity;
}

Task<> BaseSnapshots::sweep() {
  const auto folders = co_await offload([&] {
    makePrivateFolder(workFolder_);
    return std::vector<fs::path>(fs::directory_iterator(workFolder_), {});
  });
  for (const fs::path& folder : folders) {
    const vmm::MachineSpec spec{.id = folder.filename(), .folder = folder};
    const auto guest = co_await Guest::adopt(spec);
    if (guest) co_await guest->destroy();
    co_await offload([&] { removeQuietly(folder); });
  }
}

Task<> BaseSnapshots::abandon() {
  abandoned_ = true;
  while (!building_.empty()) {
    for (const auto& [id, guest] : building_) {
      if (guest) guest->machine().process()->signal(SIGKILL);
    }
    co_await buildsChanged_.wait();
  }
}

Task<BaseSnapshot> BaseSnapshots::obtain(image::Release release, vmm::Shape shape) {
  json::object labels = co_await foundation(release);
  labels["shape"] = vmm::toJson(shape);
  const vmm::BootSource source = co_await bootSource();
  const SandboxSpec spec{.release = release, .shape = shape};
  const image::Library::Maker maker = [&](fs::path output) { return make(spec, source, output); };
  const image::Bundle bundle =
      co_await library_.obtain("snapshot", json::serialize(labels), maker, labels);
  const auto path = [&](const char* name) { return library_.blob(bundle.blobs.at(name)); };
  co_return BaseSnapshot{{path("state"), path("memory")}, path("disk"), bundle.blobs.at("memory")};
}

Task<std::vector<BaseSnapshotInfo>> BaseSnapshots::list(image::Release release) {
  const json::object wanted = co_await foundation(release);
  auto bundles = co_await library_.pinned("snapshot");
  std::vector<BaseSnapshotInfo> found;
  for (image::Bundle& bundle : bundles) {
    const vmm::Shape shape = vmm::shapeFromJson(bundle.labels.at("shape"));
    bundle.labels.erase("shape");
    if (bundle.labels == wanted) {
      found.push_back({shape, "sha256:" + bundle.blobs.at("memory"), bundle.sizeBytes});
    }
  }
  co_return found;
}

Task<vmm::BootSource> BaseSnapshots::bootSource() {
  const image::BootFiles files = co_await image::obtainBootFiles(library_);
  co_return vmm::BootSource{library_.blob(files.kernel), library_.blob(files.initramfs)};
}

vmm::MachineSpec BaseSnapshots::machineSpec(const SandboxSpec& spec, const fs::path& folder) const {
  vmm::MachineSpec machine{
      .id = folder.filename(), .folder = folder, .shape = spec.shape, .disk = folder / "disk"};
  for (const std::string& layer : spec.release.layers) {
    machine.layers.push_back(library_.blob(layer));
  }
  return machine;
}

// All but the shape of what a snapshot is made from.
Task<json::object> BaseSnapshots::foundation(image::Release release) {
  const image::BootFiles files = co_await image::obtainBootFiles(library_);
  json::object labels;
  labels["recipe"] = kRecipeVersion;
  labels["release"] = release.digest;
  labels["kernel"] = files.kernel;
  labels["initramfs"] = files.initramfs;
  labels["platform"] = driver_.platform().toJson();
  // KVM's state may not load under another host kernel, and a new snapshot costs only one boot.
  utsname host{};
  if (driver_.platform().isolation == "kvm" && uname(&host) == 0)
    labels["host_kernel"] = host.release;
  co_return labels;
}

Task<> BaseSnapshots::make(SandboxSpec spec, vmm::BootSource source, fs::path output) {
  if (abandoned_) throw Error(Code::ServiceUnavailable, "the server is shutting down");
  log::info("booting {} once, for its snapshot with {} vCPU, {} MiB of memory and {} MiB of disk",
            spec.release.name, spec.shape.vcpus, spec.shape.memoryMib, spec.shape.diskMib);
  const vmm::MachineSpec machine = machineSpec(spec, workFolder_ / newId("boot_"));
  building_[machine.id] = nullptr;
  std::shared_ptr<Guest> guest;
  std::optional<Error> failure;
  try {
    co_await offload([&] {
      makePrivateFolder(machine.folder);
      image::createDisk(machine.disk, spec.shape.diskBytes());
    });
    guest = co_await Guest::boot(driver_, machine, source);
    building_[machine.id] = guest;
    buildsChanged_.notify();
    co_await capture(*guest, identityOf(spec), image::Snapshot::filesIn(machine.folder));
    co_await offload([&] {
      for (const char* name : {"state", "memory", "disk"}) {
        cloneFile(machine.folder / name, output / name);
      }
    });
  } catch (const std::exception&) {
    failure = Error::current();
  }
  if (guest) co_await guest->destroy();
  co_await offload([&] { removeQuietly(machine.folder); });
  building_.erase(machine.id);
  buildsChanged_.notify();
  if (!failure) co_return;
  throw Error(failure->code(),
              fmt::format("the template {} did not boot: {}{}", spec.release.name, failure->what(),
                          guest ? "; its console ended " + lastWords(guest->recentConsole()) : ""));
}

}  // namespace sandlot::node
