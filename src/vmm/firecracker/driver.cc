#include "vmm/firecracker/driver.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/scratch_folder.h"
#include "base/text.h"
#include "vmm/firecracker/machine.h"
#include "vmm/firecracker/programs.h"
#include "vmm/firecracker/uid_claim.h"

namespace sandlot::vmm::firecracker {
namespace {

// Nameless, so they go with the process. The jailer adds a mount namespace.
constexpr uint64_t kJailNamespaces = CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS;

// Files that the VMM only reads, by their names in its root.
using Inputs = std::map<std::string, fs::path>;

// The data folder, or where it will be made.
fs::path placeForJails(fs::path folder) {
  while (!fs::exists(folder)) folder = fs::absolute(folder).parent_path();
  struct statvfs mount{};
  checked(statvfs(folder.c_str(), &mount), "examine the data folder");
  if ((mount.f_flag & (ST_NODEV | ST_NOEXEC)) != 0) {
    throw Error(Code::FailedPrecondition,
                fmt::format("{} is mounted nodev or noexec, so it cannot hold Firecracker's jails; "
                            "choose another --data-dir",
                            folder.string()));
  }
  return folder;
}

class FirecrackerDriver final : public Driver {
 public:
  // It blocks.
  FirecrackerDriver(Options options, Cgroups cgroups)
      : options_(std::move(options)),
        cgroups_(std::move(cgroups)),
        platform_{.vmm = std::string(kName),
                  .version = std::string(kSupportedVersion),
                  .isolation = "kvm",
                  .cpu = hostCpu()} {
    const fs::path found = findFirecracker(options_);
    // The jailer names the jail after the program's real file.
    program_ = fs::canonical(found);
    if (geteuid() == 0 && options_.confinement != Confinement::BenchmarkBaseline) {
      jailer_ = findJailer(options_, found);
    }
  }

  // Asks Firecracker for its version from inside a jail, which shows that jails work here.
  Task<> probeJail(fs::path dataDir) const {
    if (!jailer_) co_return;
    std::string output;
    const Launched launched = co_await offload([&] {
      const ScratchFolder scratch(placeForJails(dataDir));
      const UidClaim claim(options_.jailUids);
      const Root root(scratch.path(), program_, "probe", claim.uid());
      root.create();
      Pipe pipe = Pipe::make();
      Launch plan = jailedPlan(root, claim.uid(), UINT32_MAX);
      plan.arguments.emplace_back("--version");
      plan.console = pipe.writer.get();
      Launched child = launch(plan, [&](const ProcessIdentity& process) { claim.passTo(process); });
      pipe.writer.close();
      output = pipe.reader.readToEnd();
      return child;
    });
    const std::string how = co_await launched.process->wait();
    if (how != kExitedCleanly) {
      throw Error(Code::FailedPrecondition,
                  fmt::format("Firecracker does not run under its jailer, which needs a static "
                              "Firecracker and all of root's capabilities: it {} and said {}",
                              how, quote(trim(output))));
    }
  }

  const Platform& platform() const override { return platform_; }

  std::string confinement() const override {
    const char* limits = cgroups_.finding().usable ? "cgroup limits" : "no cgroup limits";
    if (jailer_) return fmt::format("its jailer, seccomp, {}", limits);
    return fmt::format("seccomp, {}; unjailed, since the jailer needs root", limits);
  }

  Task<std::unique_ptr<Machine>> boot(MachineSpec spec, BootSource source) override {
    const Inputs inputs{{names::kKernel, source.kernel}, {names::kInitramfs, source.initramfs}};
    auto machine = co_await offload([&] { return start(spec, inputs); });
    co_await destroyIfFails(*machine, machine->boot(options_.diskLimits));
    co_return std::move(machine);
  }

  Task<std::unique_ptr<Machine>> restore(MachineSpec spec, SavedFiles files) override {
    const Inputs inputs{{names::kLoadedState, files.state}, {names::kLoadedMemory, files.memory}};
    auto machine = co_await offload([&] { return start(spec, inputs); });
    co_await destroyIfFails(*machine, machine->load(options_.diskLimits, files));
    co_return std::move(machine);
  }

 private:
  std::unique_ptr<FirecrackerMachine> start(const MachineSpec& spec, const Inputs& inputs) const {
    std::optional<UidClaim> claim;
    std::optional<uid_t> uid;
    if (jailer_) uid = claim.emplace(options_.jailUids).uid();
    const Root root(spec.folder, program_, spec.id, uid);
    MachineRecord record{
        .platform = platform_,
        .cgroup = cgroups_.pathFor(spec.id),
        .details = FirecrackerMachine::newDetails(root, inputs.contains(names::kKernel))};
    record.write(spec.folder);
    try {
      if (!record.cgroup.empty()) createCgroup(record.cgroup, spec.shape);
      furnish(root, spec, inputs);
      const uint64_t largestFile = std::max(spec.shape.diskBytes(), spec.shape.memoryBytes());
      Launch plan = uid ? jailedPlan(root, *uid, largestFile) : unjailedPlan(root);
      plan.arguments.insert(plan.arguments.end(),
                            {"--api-sock", names::kApiSocket, "--level", "Warning"});
      plan.console = spec.console;
      plan.cgroup = record.cgroup;
      const Launched launched = launch(plan, [&](const ProcessIdentity& process) {
        if (claim) claim->passTo(process);
        record.process = process;
        record.write(spec.folder);
      });
      return std::make_unique<FirecrackerMachine>(spec, record, launched.process);
    } catch (const std::exception&) {
      FirecrackerMachine::cleanUp(spec, record);
      throw;
    }
  }

  static void furnish(const Root& root, const MachineSpec& spec, const Inputs& inputs) {
    root.create();
    root.lendToWrite(spec.disk, names::kDisk);
    for (size_t index = 0; index < spec.layers.size(); ++index) {
      root.lendToRead(spec.layers[index], names::layer(index));
    }
    for (const auto& [name, file] : inputs) root.lendToRead(file, name);
  }

  // With neither --daemonize nor --new-pid-ns, the process that was recorded becomes Firecracker.
  Launch jailedPlan(const Root& root, uid_t uid, uint64_t largestFile) const {
    const std::string user = std::to_string(uid);
    return {.arguments = {*jailer_, "--id", root.id(), "--exec-file", program_, "--uid", user,
                          "--gid", user, "--chroot-base-dir", root.base(), "--resource-limit",
                          fmt::format("fsize={}", largestFile), "--"},
            .namespaces = kJailNamespaces};
  }

  Launch unjailedPlan(const Root& root) const {
    return {.arguments = {program_, "--id", root.id()},
            .confine = [folder = root.path()](int) -> const char* {
              return chdir(folder.c_str()) == 0 ? nullptr : "enter the VMM's folder";
            }};
  }

  Options options_;
  Cgroups cgroups_;
  Platform platform_;
  fs::path program_;
  std::optional<fs::path> jailer_;
};

}  // namespace

Task<std::unique_ptr<Driver>> makeDriver(Options options, Cgroups cgroups, fs::path dataDir) {
  auto driver =
      co_await offload([&] { return std::make_unique<FirecrackerDriver>(options, cgroups); });
  co_await driver->probeJail(dataDir);
  co_return std::move(driver);
}

}  // namespace sandlot::vmm::firecracker
