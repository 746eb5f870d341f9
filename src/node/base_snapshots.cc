#include "node/base_snapshots.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <csignal>

#include "base/defer.h"
#include "base/ids.h"
#include "base/log.h"
#include "egress/network.h"
#include "image/built_in.h"
#include "image/host_disk.h"
#include "image/snapshot.h"
#include "node/guest.h"
#include "node/leftovers.h"
#include "node/start_command.h"

namespace sandlot::node {
namespace {

// Rises when make() would give a snapshot that should replace the older ones.
constexpr int kRecipeVersion = 2;
// A login profile may never end. Under nested emulation, one that does takes long too.
constexpr Duration kWarmUpPatience = 2min;
// A kernel puts some work off for up to a second, such as bringing its network up. What is left of
// that in a snapshot, every sandbox does again during its first command.
constexpr Duration kSettling = 1100ms;

Task<> capture(Guest& guest, vmm::SavedFiles files) {
  const link::Agent agent = guest.agent(kStartPatience);
  co_await warmUp(agent);
  co_await agent.flush();
  co_await sleepFor(kSettling);
  co_await guest.machine().pause();
  co_await guest.machine().save(files);
}

}  // namespace

Task<> warmUp(link::Agent agent) {
  for (const char* shell : {"sh", "bash"}) {
    const link::Command command{
        .id = newId("warm_"), .arguments = {shell, "-lc", "echo"}, .timeout = kWarmUpPatience};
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

BaseSnapshotInfo describeSnapshot(const image::Bundle& bundle) {
  return {vmm::shapeFromJson(bundle.labels.at("shape")), "sha256:" + bundle.blobs.at("memory"),
          bundle.sizeBytes};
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

void BaseSnapshots::useNetwork(egress::Network& network, PolicyCompiler compile) {
  network_ = &network;
  compile_ = std::move(compile);
}

Task<> BaseSnapshots::sweep() { return sweepLeftovers(workFolder_); }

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
  return obtain(std::move(release), shape, SnapshotWatch());
}

Task<BaseSnapshot> BaseSnapshots::obtain(image::Release release, vmm::Shape shape,
                                         SnapshotWatch watch) {
  json::object labels = co_await foundation(release);
  labels["shape"] = vmm::toJson(shape);
  const SandboxSpec spec{.release = release, .shape = shape};
  const image::Library::Maker maker = [&](fs::path output) { return make(spec, watch, output); };
  const std::string recipe = json::serialize(labels);
  // A tenant's memory stays out of the cache, which other servers may read.
  Task<image::Bundle> obtaining = release.organizationId.empty()
                                      ? library_.obtain("snapshot", recipe, maker, labels)
                                      : library_.obtainPrivately("snapshot", recipe, maker, labels);
  const image::Bundle bundle = co_await std::move(obtaining);
  std::vector<std::string> blobs = release.layers;
  blobs.push_back(getText(labels, "modules"));
  for (const auto& [name, blob] : bundle.blobs) blobs.push_back(blob);
  if (library_.depot() != nullptr) obtained_[release.digest] = blobs;
  const auto path = [&](const char* name) { return library_.blob(bundle.blobs.at(name)); };
  co_return BaseSnapshot{{path("state"), path("memory")},
                         path("disk"),
                         bundle.blobs.at("memory"),
                         getText(labels, "modules"),
                         std::move(blobs)};
}

std::set<std::string> BaseSnapshots::releasesAtHand() {
  const auto isHere = [&](const std::string& blob) { return library_.has(blob); };
  std::erase_if(obtained_,
                [&](const auto& entry) { return !std::ranges::all_of(entry.second, isHere); });
  std::set<std::string> digests;
  for (const auto& [digest, blobs] : obtained_) digests.insert(digest);
  return digests;
}

Task<std::vector<BaseSnapshotInfo>> BaseSnapshots::list(image::Release release) {
  const json::object wanted = co_await foundation(release);
  auto bundles = co_await library_.pinned("snapshot");
  std::vector<BaseSnapshotInfo> found;
  for (image::Bundle& bundle : bundles) {
    BaseSnapshotInfo snapshot = describeSnapshot(bundle);
    bundle.labels.erase("shape");
    if (bundle.labels == wanted) found.push_back(std::move(snapshot));
  }
  co_return found;
}

Task<vmm::BootSource> BaseSnapshots::bootSource() {
  const image::BootFiles files = co_await image::obtainBootFiles(library_);
  co_return vmm::BootSource{library_.blob(files.kernel), library_.blob(files.initramfs)};
}

Task<std::string> BaseSnapshots::modulesBlob() {
  const image::BootFiles files = co_await image::obtainBootFiles(library_);
  co_return files.modules;
}

vmm::MachineSpec BaseSnapshots::machineSpec(const SandboxSpec& spec, const fs::path& folder,
                                            const std::string& modulesBlob) const {
  vmm::MachineSpec machine{
      .id = folder.filename(), .folder = folder, .shape = spec.shape, .disk = folder / "disk"};
  if (!modulesBlob.empty()) machine.layers.push_back(library_.blob(modulesBlob));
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
  labels["modules"] = files.modules;
  labels["platform"] = driver_.platform().toJson();
  // KVM's state may not load under another host kernel, and a new snapshot costs only one boot.
  utsname host{};
  if (driver_.platform().isolation == "kvm" && uname(&host) == 0)
    labels["host_kernel"] = host.release;
  co_return labels;
}

Task<> BaseSnapshots::start(std::string id, std::shared_ptr<Guest> guest, image::Release release,
                            SnapshotWatch watch) {
  if (release.startCommand.empty() && release.readyCommand.empty()) co_return;
  const link::Agent agent = guest->agent(kStartPatience);
  const Defer disconnect([&] {
    if (network_ == nullptr) return;
    network_->disconnect(id);
    network_->forget(id);
  });
  if (network_ != nullptr) {
    // What is built in needs no network, and is shared by all tenants.
    if (compile_ && !release.organizationId.empty()) {
      const auto policy = co_await compile_(release.organizationId, release.network);
      network_->setPolicy(id, policy);
    }
    network_->connect(id, guest);
    co_await network_->prepareGuest(id, agent);
  }
  const StartOptions options{.log = watch.log};
  co_await startServers(agent, release, options);
}

Task<> BaseSnapshots::make(SandboxSpec spec, SnapshotWatch watch, fs::path output) {
  const vmm::BootSource source = co_await bootSource();
  const std::string modules = co_await modulesBlob();
  if (abandoned_) throw Error(Code::ServiceUnavailable, "the server is shutting down");
  log::info("booting {} once, for its snapshot with {} vCPU, {} MiB of memory and {} MiB of disk",
            spec.release.name, spec.shape.vcpus, spec.shape.memoryMib, spec.shape.diskMib);
  const vmm::MachineSpec machine = machineSpec(spec, workFolder_ / newId("boot_"), modules);
  building_[machine.id] = nullptr;
  std::shared_ptr<Guest> guest;
  std::optional<Error> failure;
  bool booted = false;
  try {
    co_await offload([&] {
      makePrivateFolder(machine.folder);
      image::createDisk(machine.disk, spec.shape.diskBytes());
    });
    guest = co_await Guest::boot(driver_, machine, source);
    building_[machine.id] = guest;
    buildsChanged_.notify();
    const std::stop_callback killer(watch.stop,
                                    [&] { guest->machine().process()->signal(SIGKILL); });
    const link::Agent agent = guest->agent(kStartPatience);
    co_await agent.identify(identityOf(spec));
    booted = true;
    co_await start(machine.id, guest, spec.release, watch);
    co_await capture(*guest, image::Snapshot::filesIn(machine.folder));
    co_await offload([&] {
      for (const char* name : {"state", "memory", "disk"}) {
        image::cloneLeavingRoom(machine.folder / name, output / name);
      }
    });
  } catch (const std::exception&) {
    failure = Error::current();
  }
  const bool stillRan = booted && !guest->hasEnded();
  if (guest) co_await guest->destroy();
  co_await offload([&] { removeQuietly(machine.folder); });
  building_.erase(machine.id);
  buildsChanged_.notify();
  if (!failure) co_return;
  if (stillRan) {
    throw Error(failure->code(), fmt::format("the template {} did not start: {}", spec.release.name,
                                             failure->what()));
  }
  throw Error(failure->code(),
              fmt::format("the template {} did not boot: {}{}", spec.release.name, failure->what(),
                          guest ? "; its console ended " + lastWords(guest->recentConsole()) : ""));
}

}  // namespace sandlot::node
