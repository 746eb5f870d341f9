#include "node/guest.h"

#include <csignal>

#include "vmm/drivers.h"

namespace sandlot::node {
namespace {

constexpr Duration kHaltPatience = 3s;

}  // namespace

Task<std::shared_ptr<Guest>> Guest::boot(vmm::Driver& driver, vmm::MachineSpec spec,
                                         vmm::BootSource source) {
  const Start startMachine = [&](vmm::MachineSpec full) { return driver.boot(full, source); };
  co_return co_await start(std::move(spec), startMachine);
}

Task<std::shared_ptr<Guest>> Guest::restore(vmm::Driver& driver, vmm::MachineSpec spec,
                                            vmm::SavedFiles files) {
  const Start startMachine = [&](vmm::MachineSpec full) { return driver.restore(full, files); };
  co_return co_await start(std::move(spec), startMachine);
}

Task<std::shared_ptr<Guest>> Guest::adopt(vmm::MachineSpec spec) {
  const Start startMachine = vmm::adoptMachine;
  co_return co_await start(std::move(spec), startMachine);
}

Task<std::shared_ptr<Guest>> Guest::start(vmm::MachineSpec spec, const Start& startMachine) {
  std::unique_ptr<Console> console;
  const Fd vmmOutput = co_await offload([&] {
    console = std::make_unique<Console>(spec.folder);
    return console->openForVmm();
  });
  spec.console = vmmOutput.get();
  std::unique_ptr<vmm::Machine> machine;
  std::optional<Error> failure;
  try {
    machine = co_await startMachine(spec);
  } catch (const std::exception&) {
    failure = Error::current();
  }
  if (failure) {
    co_await console->finish();
    if (console->recent().empty()) throw Error(*failure);
    throw Error(failure->code(),
                std::string(failure->what()) + "; the VMM said " + lastWords(console->recent()),
                failure->systemError());
  }
  if (!machine) co_return nullptr;
  auto guest = std::make_shared<Guest>(std::move(machine), std::move(console));
  spawn(watchConsole(guest));
  spawn(watchProcess(guest));
  co_return guest;
}

Task<std::shared_ptr<link::Channel>> Guest::open() {
  if (hasEnded()) {
    const Ending ending = co_await awaitEnding();
    throw Error(Code::Internal, ending.message);
  }
  // Not sooner, since a paused VM would not answer.
  if (!connection_) {
    connection_ = link::Connection::start(
        [self = shared_from_this()] { return self->machine_->dialAgent(); });
  }
  co_return co_await connection_->open();
}

Task<> Guest::pause() {
  frozen_ = true;
  ++pauses_;
  return machine_->pause();
}

Task<> Guest::resume() {
  co_await machine_->resume();
  frozen_ = false;
}

Task<Ending> Guest::awaitEnding() {
  while (!ending_) co_await ended_.wait();
  co_return *ending_;
}

Task<> Guest::destroy() {
  machine_->process()->signal(SIGKILL);
  co_await awaitEnding();
  co_await machine_->destroy();
}

Task<> Guest::watchProcess(std::shared_ptr<Guest> self) {
  const std::string how = co_await self->machine_->process()->wait();
  if (const auto connection = std::exchange(self->connection_, nullptr)) connection->close();
  co_await self->console_->finish();
  self->ending_ = endingOf(self->console_->recent(), how);
  self->ended_.notify();
}

Task<> Guest::watchConsole(std::shared_ptr<Guest> self) {
  const std::function<void()> printed = [&] {
    if (!self->checkingHalt_ && announcesHalt(self->console_->recent())) {
      spawn(endIfHalted(self));
    }
  };
  co_await self->console_->pump(printed);
}

// A guest that halts, or powers off where the VMM has no such device, leaves its VMM running.
Task<> Guest::endIfHalted(std::shared_ptr<Guest> self) {
  self->checkingHalt_ = true;
  const uint64_t pauses = self->pauses_;
  const link::Agent agent = self->agent(kHaltPatience);
  try {
    if (!self->frozen_) co_await agent.usage();
  } catch (const Error&) {
    if (pauses == self->pauses_) co_return self->machine_->process()->signal(SIGKILL);
  }
  // It answers, or was paused and could not. That text may be a program's and not the kernel's.
  self->console_->forgetRecent();
  self->checkingHalt_ = false;
}

}  // namespace sandlot::node
