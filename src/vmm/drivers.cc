#include "vmm/drivers.h"

#include "base/log.h"
#include "vmm/firecracker/driver.h"
#include "vmm/firecracker/machine.h"
#include "vmm/qemu/driver.h"
#include "vmm/qemu/machine.h"

namespace sandlot::vmm {
namespace {

std::unique_ptr<Machine> machineFor(const MachineSpec& spec, const MachineRecord& record,
                                    const std::shared_ptr<Process>& process) {
  if (record.platform.vmm == firecracker::kName) {
    return std::make_unique<firecracker::FirecrackerMachine>(spec, record, process);
  }
  return std::make_unique<qemu::QemuMachine>(spec, record, process);
}

// When systemd restarts the server's unit it takes the controllers away, and the limits with them.
void renewLimits(const MachineRecord& record, const Shape& shape) {
  if (record.cgroup.empty() || shape.vcpus == 0) return;
  try {
    createCgroup(record.cgroup, shape);
  } catch (const std::exception& error) {
    log::warning("the limits of {} were not renewed: {}", record.cgroup.string(), error.what());
  }
}

}  // namespace

Task<Choice> chooseDriver(Options options, Cgroups cgroups, fs::path dataDir) {
  Finding kvm{false, "emulation was asked for"};
  if (options.accelerator != Accelerator::Tcg) kvm = co_await offload([] { return probeKvm(); });
  if (options.kind == Kind::Firecracker && !kvm.usable) {
    throw Error(Code::FailedPrecondition, "Firecracker needs KVM, but " + kvm.explanation);
  }
  if (options.accelerator == Accelerator::Kvm && !kvm.usable) {
    throw Error(Code::FailedPrecondition, "KVM cannot be used: " + kvm.explanation);
  }
  Choice choice{.reason = kvm.usable ? "QEMU was asked for" : kvm.explanation};
  std::string passedOver;
  if (kvm.usable && options.kind != Kind::Qemu) {
    try {
      choice.driver = co_await firecracker::makeDriver(options, cgroups, dataDir);
      choice.reason = kvm.explanation;
      co_return choice;
    } catch (const std::exception& error) {
      if (options.kind == Kind::Firecracker) throw;
      choice.reason = std::string("Firecracker cannot be used: ") + error.what();
      passedOver = ". " + choice.reason;
    }
  }
  try {
    choice.driver = co_await qemu::makeDriver(options, kvm.usable, cgroups);
  } catch (const Error& error) {
    throw Error(error.code(), error.what() + passedOver);
  }
  co_return choice;
}

Task<std::unique_ptr<Machine>> adoptMachine(MachineSpec spec) {
  std::shared_ptr<Process> process;
  auto record = co_await offload([&] {
    auto found = MachineRecord::read(spec.folder);
    if (found && found->process.pid != 0) process = Process::find(found->process);
    if (process) renewLimits(*found, spec.shape);
    return found;
  });
  if (!record) co_return nullptr;
  std::unique_ptr<Machine> machine = machineFor(spec, *record, process);
  if (process) co_return machine;
  co_await machine->destroy();
  co_return nullptr;
}

}  // namespace sandlot::vmm
