#include "vmm/qemu/driver.h"

#include <fmt/format.h>

#include <cstdio>
#include <set>

#include "base/defer.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "vmm/jail.h"
#include "vmm/qemu/arguments.h"
#include "vmm/qemu/machine.h"
#include "vmm/qemu/syscall_filter.h"

namespace sandlot::vmm::qemu {
namespace {

constexpr std::pair kOldestVersion{7, 2};

// QEMU itself, its libraries and its firmware.
std::vector<Visible> programFiles(const fs::path& program, bool kvm) {
  const fs::path prefix = program.parent_path().parent_path();
  std::set<fs::path> paths{program,      "/lib",         "/lib64",
                           "/usr/lib64", "/dev/urandom", "/etc/ld.so.cache"};
  for (const char* part : {"lib", "share/qemu", "share/seabios"}) {
    paths.insert(prefix / part);
    paths.insert(fs::path("/usr") / part);
  }
  std::vector<Visible> files;
  for (const fs::path& path : paths) {
    if (fs::exists(path)) files.push_back({path});
  }
  if (kvm) files.push_back({"/dev/kvm", true});
  return files;
}

// Takes a QEMU that waits for its VM through `steps`, or ends it.
Task<std::unique_ptr<QemuMachine>> endIfFails(std::unique_ptr<QemuMachine> machine, Task<> steps) {
  co_await destroyIfFails(*machine, std::move(steps));
  co_return machine;
}

class QemuSpare final : public Spare {
 public:
  explicit QemuSpare(std::unique_ptr<QemuMachine> machine) : machine_(std::move(machine)) {}

  Task<std::unique_ptr<Machine>> restore(MachineSpec spec, SavedFiles files) override {
    Task<> steps = moveAndLoad(*machine_, std::move(spec), std::move(files));
    co_return co_await endIfFails(std::move(machine_), std::move(steps));
  }

  Task<> destroy() override { return machine_->destroy(); }

 private:
  static Task<> moveAndLoad(QemuMachine& machine, MachineSpec spec, SavedFiles files) {
    co_await machine.moveTo(std::move(spec));
    co_await machine.load(std::move(files));
  }

  std::unique_ptr<QemuMachine> machine_;
};

class QemuDriver final : public Driver {
 public:
  QemuDriver(const fs::path& program, Confinement confinement, bool kvm, Cgroups cgroups,
             bool startsAhead)
      : program_(program),
        programFiles_(programFiles(program, kvm)),
        confinement_(confinement),
        kvm_(kvm),
        startsAhead_(startsAhead),
        cgroups_(std::move(cgroups)),
        platform_{.vmm = "qemu", .isolation = kvm ? "kvm" : "emulated", .cpu = hostCpu()} {}

  // Asks QEMU for its version from inside the jail, which shows that the jail works here.
  Task<> probe() {
    Pipe pipe = Pipe::make();
    std::string output;
    const Launch plan{.arguments = {"--version"}, .console = pipe.writer.get()};
    const Launched launched = co_await offload([&] {
      Launched child = launchConfined(plan, {}, [](const ProcessIdentity&) {});
      pipe.writer.close();
      output = pipe.reader.readToEnd();
      return child;
    });
    co_await launched.process->wait();
    std::pair version{0, 0};
    if (sscanf(output.c_str(), "QEMU emulator version %d.%d", &version.first, &version.second) !=
        2) {
      throw Error(Code::FailedPrecondition, quote(trim(output)));
    }
    platform_.version = fmt::format("{}.{}", version.first, version.second);
    if (version < kOldestVersion) {
      throw Error(Code::FailedPrecondition,
                  fmt::format("this is QEMU {}; install 7.2 or later", platform_.version));
    }
  }

  const Platform& platform() const override { return platform_; }

  std::string confinement() const override {
    return fmt::format("{}, seccomp, {}", kConfinementNames[confinement_],
                       cgroups_.finding().usable ? "cgroup limits" : "no cgroup limits");
  }

  Task<std::unique_ptr<Machine>> boot(MachineSpec spec, BootSource source) override {
    const std::vector<Visible> bootFiles{{source.kernel}, {source.initramfs}};
    Started started =
        co_await offload([&] { return start(spec, bootArguments(spec, source, kvm_), bootFiles); });
    co_return std::move(started.machine);
  }

  Task<std::unique_ptr<Machine>> restore(MachineSpec spec, SavedFiles files) override {
    auto machine = co_await startEmpty(std::move(spec), files.memory);
    Task<> loading = machine->load(std::move(files));
    co_return co_await endIfFails(std::move(machine), std::move(loading));
  }

  bool startsSpares() const override { return startsAhead_; }

  Task<std::unique_ptr<Spare>> startSpare(MachineSpec spec, fs::path memory) override {
    auto machine = co_await startEmpty(std::move(spec), std::move(memory));
    co_return std::make_unique<QemuSpare>(std::move(machine));
  }

 private:
  struct Started {
    std::unique_ptr<QemuMachine> machine;
    Fd filter;
  };

  // A QEMU that has mapped its memory, and waits for its devices' state.
  Task<std::unique_ptr<QemuMachine>> startEmpty(MachineSpec spec, fs::path memoryFile) const {
    Fd memory;
    Started started = co_await offload([&] {
      memory = openFile(memoryFile);
      return start(spec, restoreArguments(spec, kvm_), {});
    });
    Task<> steps = supplyAndWait(*started.machine, std::move(started.filter), std::move(memory));
    co_return co_await endIfFails(std::move(started.machine), std::move(steps));
  }

  static Task<> supplyAndWait(QemuMachine& machine, Fd filter, Fd memory) {
    if (!filter) throw Error(Code::Internal, "QEMU did not start");
    co_await supplyMemory(std::move(filter), std::move(memory));
    co_await machine.awaitStart();
  }

  Started start(const MachineSpec& spec, std::vector<std::string> arguments,
                std::vector<Visible> bootFiles) const {
    MachineRecord record{.platform = platform_,
                         .cgroup = cgroups_.pathFor(spec.id),
                         .details = {{"booted", !bootFiles.empty()}}};
    Defer undo([&] { record.erase(spec.folder); });
    if (!record.cgroup.empty()) {
      record.write(spec.folder);
      createCgroup(record.cgroup, spec.shape);
    }
    // Bound here, so that they can be dialled before QEMU is up, with no retries.
    const Fd monitor = listenUnix(spec.folder / kMonitorSocket);
    const Fd link = listenUnix(spec.folder / kLinkSocket);
    std::vector<Visible> files = std::move(bootFiles);
    files.push_back({spec.disk, true});
    for (const fs::path& layer : spec.layers) files.push_back({layer});

    Launched launched = launchConfined({.arguments = std::move(arguments),
                                        .console = spec.console,
                                        .descriptors = {monitor.get(), link.get()},
                                        .cgroup = record.cgroup},
                                       std::move(files), [&](const ProcessIdentity& process) {
                                         record.process = process;
                                         record.write(spec.folder);
                                       });
    undo.dismiss();
    return {std::make_unique<QemuMachine>(spec, record, launched.process),
            std::move(launched.channel)};
  }

  // Launched::channel is the server's end of the filter, or empty if the child failed before that.
  Launched launchConfined(Launch plan, std::vector<Visible> files,
                          const std::function<void(const ProcessIdentity&)>& record) const {
    files.insert(files.begin(), programFiles_.begin(), programFiles_.end());
    const auto jail = Jail::make(confinement_, files);
    plan.arguments.insert(plan.arguments.begin(), program_);
    plan.namespaces = jail->namespaces();
    plan.confine = [&](int channel) {
      const char* failure = jail->enter();
      return failure != nullptr ? failure : filter_.install(channel);
    };
    Launched launched = launch(plan, record);
    launched.channel = receiveDescriptor(launched.channel.get());
    return launched;
  }

  fs::path program_;
  std::vector<Visible> programFiles_;
  Confinement confinement_;
  bool kvm_;
  bool startsAhead_;
  Cgroups cgroups_;
  Platform platform_;
  SyscallFilter filter_;
};

}  // namespace

Task<std::unique_ptr<Driver>> makeDriver(Options options, bool kvm, Cgroups cgroups) {
  const auto program = findProgram(options.qemuPath);
  if (!program) {
    throw Error(Code::FailedPrecondition,
                fmt::format("{} was not found; install the package qemu-system-x86, or set "
                            "vmm.qemu_path",
                            quote(options.qemuPath)));
  }
  std::string failures;
  std::vector candidates{Confinement::Namespaces, Confinement::Landlock};
  if (options.confinement != Confinement::Auto) candidates = {options.confinement};
  for (const Confinement confinement : candidates) {
    auto driver = std::make_unique<QemuDriver>(fs::canonical(*program), confinement, kvm, cgroups,
                                               options.startsAhead);
    const auto failure = co_await attempt(driver->probe());
    if (!failure) co_return driver;
    failures += fmt::format("; {}", failure->what());
  }
  throw Error(Code::FailedPrecondition,
              fmt::format("{} does not run confined, which needs user namespaces or Landlock{}",
                          program->string(), failures));
}

}  // namespace sandlot::vmm::qemu
