#include "vmm/qemu/machine.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/unix_socket.h"
#include "vmm/qemu/changed_pages.h"

namespace sandlot::vmm::qemu {

QemuMachine::QemuMachine(MachineSpec spec, MachineRecord record, std::shared_ptr<Process> process)
    : spec_(std::move(spec)),
      record_(std::move(record)),
      process_(std::move(process)),
      monitor_(spec_.folder / kMonitorSocket) {}

Task<> QemuMachine::load(Fd state) {
  co_await monitor_.execute("migrate-set-capabilities",
                            R"({"capabilities":[{"capability":"events","state":true}]})");
  co_await monitor_.execute("getfd", R"({"fdname":"state"})", state.get());
  co_await monitor_.execute("migrate-incoming", R"({"uri":"fd:state"})");
  co_await monitor_.awaitMigration();
}

Task<> QemuMachine::pause() {
  co_await monitor_.execute("stop");
  monitor_.disconnect();
}

Task<> QemuMachine::resume() {
  co_await monitor_.execute("cont");
  monitor_.disconnect();
}

Task<SavedMemory> QemuMachine::save(SavedFiles files, Pages pages) {
  Fd state = co_await offload([&] { return openFile(files.state, O_WRONLY | O_CREAT | O_TRUNC); });
  co_await saveDevices(std::move(state));
  const uint64_t address = co_await memoryAddress();
  monitor_.disconnect();

  SavedMemory saved{.whole = pages == Pages::All || record_.details.at("booted").as_bool()};
  co_await offload([&] {
    const uint64_t size = spec_.shape.memoryBytes();
    const Extent mapping{address, size};
    const Extents wanted =
        pages == Pages::All ? Extents{mapping} : privatePages(process_->pid(), mapping);
    saved.extents = copyPages(process_->pid(), address, wanted,
                              createSparseFile(files.memory, size), saved.whole);
  });
  co_return saved;
}

// Each save holds all that has changed since the VM started.
Task<> QemuMachine::confirmSave() { co_return; }

// Despite its name the command needs no Xen. It writes all of a migration but the memory.
Task<> QemuMachine::saveDevices(Fd state) {
  const json::value added = co_await monitor_.execute("add-fd", "{}", state.get());
  const auto set = get<int64_t>(added, "fdset-id");
  // Were it "live", QEMU would give up the disks, and the VM could not go on.
  const std::string save = fmt::format(R"({{"filename":"/dev/fdset/{}","live":false}})", set);
  co_await monitor_.execute("xen-save-devices-state", save);
  const std::string remove = fmt::format(R"({{"fdset-id":{}}})", set);
  co_await monitor_.execute("remove-fd", remove);
}

// Where the guest's memory begins in QEMU's address space.
Task<uint64_t> QemuMachine::memoryAddress() {
  const json::value answer =
      co_await monitor_.execute("human-monitor-command", R"({"command-line":"gpa2hva 0"})");
  const std::string text(answer.as_string());
  const size_t start = text.find(" is 0x");
  if (start == std::string::npos) {
    throw Error(Code::Internal, "QEMU did not say where the guest's memory is: " + quote(text));
  }
  co_return std::stoull(text.substr(start + 4), nullptr, 16);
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
