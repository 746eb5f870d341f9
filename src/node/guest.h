#pragma once

#include "link/host/agent.h"
#include "link/host/connection.h"
#include "node/console.h"
#include "node/ending.h"
#include "vmm/driver.h"

namespace sandlot::node {

// One VM from its start to its end, with its console and its link. Once the VM has ended, opening a
// channel throws the reason.
class Guest final : public link::Endpoint, public std::enable_shared_from_this<Guest> {
 public:
  // The spec's console is filled in here.
  static Task<std::shared_ptr<Guest>> boot(vmm::Driver& driver, vmm::MachineSpec spec,
                                           vmm::BootSource source);
  // It is left paused.
  static Task<std::shared_ptr<Guest>> restore(vmm::Driver& driver, vmm::MachineSpec spec,
                                              vmm::SavedFiles files);
  // Null if no VM runs in the spec's folder.
  static Task<std::shared_ptr<Guest>> adopt(vmm::MachineSpec spec);

  // What those three have in common.
  using Start = std::function<Task<std::unique_ptr<vmm::Machine>>(vmm::MachineSpec)>;
  static Task<std::shared_ptr<Guest>> start(vmm::MachineSpec spec, const Start& startMachine);

  Guest(std::unique_ptr<vmm::Machine> machine, std::unique_ptr<Console> console)
      : machine_(std::move(machine)), console_(std::move(console)) {}

  vmm::Machine& machine() { return *machine_; }
  Task<> pause();
  Task<> resume();
  link::Agent agent(Duration patience) { return link::Agent(shared_from_this(), patience); }
  Task<std::shared_ptr<link::Channel>> open() override;

  std::string_view recentConsole() const { return console_->recent(); }
  bool hasEnded() const { return machine_->process()->ended(); }
  Task<Ending> awaitEnding();
  // Ends the VM if it still runs, and cleans up after it.
  Task<> destroy();

 private:
  static Task<> watchProcess(std::shared_ptr<Guest> self);
  static Task<> watchConsole(std::shared_ptr<Guest> self);
  static Task<> endIfHalted(std::shared_ptr<Guest> self);

  std::unique_ptr<vmm::Machine> machine_;
  std::unique_ptr<Console> console_;
  std::shared_ptr<link::Connection> connection_;
  std::optional<Ending> ending_;
  Signal ended_;
  bool checkingHalt_ = false;
  bool frozen_ = false;
  uint64_t pauses_ = 0;
};

}  // namespace sandlot::node
