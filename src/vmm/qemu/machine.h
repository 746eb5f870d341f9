#pragma once

#include "vmm/launch.h"
#include "vmm/qemu/guest_memory.h"
#include "vmm/qemu/monitor.h"

namespace sandlot::vmm::qemu {

inline constexpr std::string_view kMonitorSocket = "monitor.sock";
inline constexpr std::string_view kLinkSocket = "link.sock";

class QemuMachine final : public Machine {
 public:
  // `process` is null when only the remains of a VM are left.
  QemuMachine(MachineSpec spec, MachineRecord record, std::shared_ptr<Process> process);

  // These are for a QEMU that waits for its VM, in this order. The second is for a spare.
  Task<> awaitStart();
  Task<> moveTo(MachineSpec spec);
  Task<> load(SavedFiles files);

  const Platform& platform() const override { return record_.platform; }
  const std::shared_ptr<Process>& process() const override { return process_; }
  Task<> pause() override;
  Task<> resume() override;
  Task<> prepareSave(SavedFiles files) override;
  Task<SavedMemory> save(SavedFiles files, Pages pages) override;
  Task<> confirmSave() override;
  Task<std::unique_ptr<Stream>> dialAgent() override;
  Task<> destroy() override;

 private:
  Task<GuestMemory> openMemory();
  // Runs `command`, whose arguments are made from a path by which QEMU can open the file.
  Task<> executeOn(const Fd& file, std::string_view command,
                   const std::function<std::string(const std::string&)>& arguments);

  MachineSpec spec_;
  MachineRecord record_;
  std::shared_ptr<Process> process_;
  Monitor monitor_;
  // Where the guest's memory begins in QEMU's address space, once it has said so.
  std::optional<uint64_t> memoryAddress_;
  // The file that prepareSave() wrote.
  Fd prepared_;
};

}  // namespace sandlot::vmm::qemu
