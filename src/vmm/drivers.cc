#include "vmm/drivers.h"

#include "vmm/qemu/driver.h"
#include "vmm/qemu/machine.h"

namespace sandlot::vmm {

Task<Choice> chooseDriver(Options options, Cgroups cgroups) {
  if (options.kind == Kind::Firecracker) {
    throw Error(Code::FailedPrecondition, "Firecracker is not supported yet; use --vmm qemu");
  }
  Finding kvm{false, "emulation was asked for"};
  if (options.accelerator != Accelerator::Tcg) kvm = co_await offload([] { return probeKvm(); });
  if (options.accelerator == Accelerator::Kvm && !kvm.usable) {
    throw Error(Code::FailedPrecondition, "KVM cannot be used: " + kvm.explanation);
  }
  Choice choice{.reason = kvm.explanation};
  choice.driver = co_await qemu::makeDriver(options, kvm.usable, cgroups);
  co_return choice;
}

Task<std::unique_ptr<Machine>> adoptMachine(MachineSpec spec) {
  std::shared_ptr<Process> process;
  auto record = co_await offload([&] {
    auto found = MachineRecord::read(spec.folder);
    if (found && found->process.pid != 0) process = Process::find(found->process);
    return found;
  });
  if (!record) co_return nullptr;
  std::unique_ptr<Machine> machine = std::make_unique<qemu::QemuMachine>(spec, *record, process);
  if (process) co_return machine;
  co_await machine->destroy();
  co_return nullptr;
}

}  // namespace sandlot::vmm
