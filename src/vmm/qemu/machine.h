#pragma once

#include "vmm/launch.h"
#include "vmm/qemu/monitor.h"

namespace sandlot::vmm::qemu {

inline constexpr std::string_view kMonitorSocket = "monitor.sock";
inline constexpr std::string_view kLinkSocket = "link.sock";

class QemuMachine final : public Machine {
 public:
  // `process` is null when only the remains of a VM are left.
  QemuMachine(MachineSpec spec, MachineRecord record, std::shared_ptr<Process> process);

  // Loads the device state into a QEMU that waits for it.
  Task<> load(Fd state);

  const Platform& platform() const override { return record_.platform; }
  const std::shared_ptr<Process>& process() const override { return process_; }
  Task<> pause() override;
  Task<> resume() override;
  Task<SavedMemory> save(SavedFiles files, Pages pages) override;
  Task<> confirmSave() override;
  Task<std::unique_ptr<Stream>> dialAgent() override;
  Task<> destroy() override;

 private:
  Task<> saveDevices(Fd state);
  Task<uint64_t> memoryAddress();

  MachineSpec spec_;
  MachineRecord record_;
  std::shared_ptr<Process> process_;
  Monitor monitor_;
};

}  // namespace sandlot::vmm::qemu
