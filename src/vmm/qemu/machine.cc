#include "vmm/qemu/machine.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/unix_socket.h"
#include "vmm/qemu/arguments.h"

namespace sandlot::vmm::qemu {
namespace {

// A save that was prepared may have been given up, and its file removed.
bool isOpenAt(const Fd& file, const fs::path& path) {
  std::error_code absent;
  return file && fs::equivalent(fmt::format("/proc/self/fd/{}", file.get()), path, absent);
}

}  // namespace

QemuMachine::QemuMachine(MachineSpec spec, MachineRecord record, std::shared_ptr<Process> process)
    : spec_(std::move(spec)),
      record_(std::move(record)),
      process_(std::move(process)),
      monitor_(spec_.folder / kMonitorSocket) {}

Task<> QemuMachine::awaitStart() {
  co_await monitor_.execute("migrate-set-capabilities",
                            R"({"capabilities":[{"capability":"events","state":true}]})");
}

Task<> QemuMachine::moveTo(MachineSpec spec) {
  const Fd disk = co_await offload([&] {
    // First, so that a later server finds the process in one folder or the other.
    MachineRecord::move(spec_.folder, spec.folder);
    const fs::path former = std::exchange(spec_, spec).folder;
    for (const std::string_view name : {kMonitorSocket, kLinkSocket}) {
      fs::rename(former / name, spec.folder / name);
    }
    return openFile(spec.disk, O_RDWR);
  });
  monitor_.moveTo(spec_.folder / kMonitorSocket);
  const auto node = [](const std::string& path) { return blockNode("own", path, true); };
  co_await executeOn(disk, "blockdev-add", node);
  co_await monitor_.execute(
      "qom-set", R"({"path":"/machine/peripheral/disk","property":"drive","value":"own"})");
}

Task<> QemuMachine::load(SavedFiles files) {
  // Before the devices, which read their queues from memory.
  if (!files.patches.empty()) {
    const GuestMemory memory = co_await openMemory();
    co_await offload([&] { memory.apply(files.patches); });
  }
  const Fd state = co_await offload([&] { return openFile(files.state); });
  co_await monitor_.execute("getfd", R"({"fdname":"state"})", state.get());
  co_await monitor_.execute("migrate-incoming", R"({"uri":"fd:state"})");
  co_await monitor_.awaitMigration();
}

// It stays connected for the save or the resume that follows. A paused VM has no events to pile up.
Task<> QemuMachine::pause() { co_await monitor_.execute("stop"); }

Task<> QemuMachine::resume() {
  prepared_.close();
  co_await monitor_.execute("cont");
  monitor_.disconnect();
}

Task<> QemuMachine::prepareSave(SavedFiles files) {
  const GuestMemory memory = co_await openMemory();
  prepared_ = co_await offload([&] {
    Fd file = createSparseFile(files.memory, spec_.shape.memoryBytes());
    memory.copy(memory.privatePages(), file, /*skipZeros=*/true);
    return file;
  });
  co_await monitor_.connect();
}

Task<SavedMemory> QemuMachine::save(SavedFiles files, Pages pages) {
  const Fd prepared = std::exchange(prepared_, Fd());
  const Fd state =
      co_await offload([&] { return openFile(files.state, O_WRONLY | O_CREAT | O_TRUNC); });
  // Despite its name the command needs no Xen. It writes all of a migration but the memory.
  // Were it "live", QEMU would give up the disks, and the VM could not go on.
  const auto notLive = [](const std::string& path) {
    return fmt::format(R"({{"filename":"{}","live":false}})", path);
  };
  co_await executeOn(state, "xen-save-devices-state", notLive);

  const GuestMemory memory = co_await openMemory();
  SavedMemory saved{.whole = pages == Pages::All || record_.details.at("booted").as_bool()};
  co_await offload([&] {
    const uint64_t size = spec_.shape.memoryBytes();
    const Extents wanted = pages == Pages::All ? Extents{{0, size}} : memory.privatePages();
    saved.extents = isOpenAt(prepared, files.memory)
                        ? memory.update(wanted, prepared, saved.whole)
                        : memory.copy(wanted, createSparseFile(files.memory, size), saved.whole);
  });
  co_return saved;
}

// Each save holds all that has changed since the VM started.
Task<> QemuMachine::confirmSave() { co_return; }

Task<> QemuMachine::executeOn(const Fd& file, std::string_view command,
                              const std::function<std::string(const std::string&)>& arguments) {
  const json::value added = co_await monitor_.execute("add-fd", "{}", file.get());
  const auto set = get<int64_t>(added, "fdset-id");
  const std::string request = arguments(fmt::format("/dev/fdset/{}", set));
  co_await monitor_.execute(command, request);
  const std::string remove = fmt::format(R"({{"fdset-id":{}}})", set);
  co_await monitor_.execute("remove-fd", remove);
}

Task<GuestMemory> QemuMachine::openMemory() {
  if (!memoryAddress_) {
    const json::value answer =
        co_await monitor_.execute("human-monitor-command", R"({"command-line":"gpa2hva 0"})");
    const std::string text(answer.as_string());
    const size_t start = text.find(" is 0x");
    if (start == std::string::npos) {
      throw Error(Code::Internal, "QEMU did not say where the guest's memory is: " + quote(text));
    }
    memoryAddress_ = std::stoull(text.substr(start + 4), nullptr, 16);
  }
  GuestMemory memory(process_->pid(), {*memoryAddress_, spec_.shape.memoryBytes()});
  // Checked afterwards, so that the pid cannot have been another process's.
  if (process_->ended()) throw Error(Code::Internal, "QEMU has ended");
  co_return memory;
}

Task<std::unique_ptr<Stream>> QemuMachine::dialAgent() {
  co_return std::make_unique<FdStream>(connectUnix(spec_.folder / kLinkSocket));
}

Task<> QemuMachine::destroy() {
  co_await endProcess(process_);
  co_await offload([&] {
    removeQuietly(spec_.folder / kMonitorSocket);
    removeQuietly(spec_.folder / kLinkSocket);
    record_.erase(spec_.folder);
  });
}

}  // namespace sandlot::vmm::qemu
