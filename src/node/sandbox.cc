#include "node/sandbox.h"

#include <fmt/format.h>

#include "base/log.h"

namespace sandlot::node {
namespace {

using store::State;

// A guest that takes longer than this to flush or to answer is not waited for.
constexpr Duration kGuestPatience = 30s;
constexpr Duration kTerminationGrace = 5s;

}  // namespace

Task<> Sandbox::recover(State recorded) {
  const auto lock = co_await stepping_.lock();
  const auto failure = co_await attempt(adopt(recorded));
  if (failure && !guest_) settle(State::Failed, "vmm_exited", failure->what());
  if (failure) log::warning("{}: while taking it over: {}", spec_.id, failure->what());
  co_await noteIfEnded();
}

Task<> Sandbox::perform(Step step) {
  const auto lock = co_await stepping_.lock();
  const bool needsVm = step == Step::Pause || step == Step::Resume || step == Step::Suspend;
  if (needsVm && !guest_) throw Error(Code::Conflict, status_.message);
  const auto failure = co_await attempt(run(step));
  if (!failure) co_return;
  co_await noteIfEnded();
  co_await offload([&] { folder_.tidy(guest_ != nullptr); });
  throw Error(*failure);
}

Task<> Sandbox::run(Step step) {
  switch (step) {
    case Step::Create: return create();
    case Step::Pause: return pause();
    case Step::Resume: return resume();
    case Step::Suspend: return suspend();
    case Step::Restore: return restore();
    case Step::RestoreOrBoot: return restoreOrBoot();
    case Step::Boot: return boot();
    case Step::Stop: return stop(true);
    case Step::Kill: return stop(false);
    case Step::Delete: break;
  }
  return remove();
}

Task<> Sandbox::adopt(State recorded) {
  const bool exists = co_await offload([&] { return fs::exists(folder_.path()); });
  const bool suspended = co_await offload([&] { return folder_.isSuspended(); });
  if (exists) {
    auto guest = co_await Guest::adopt(machineSpec());
    if (guest) attach(guest, host_.capacity.count(spec_.shape));
  }
  // No command has run in a VM that was still coming up, so that step can simply be done again.
  const bool comingUp = recorded == State::Creating || recorded == State::Starting;
  if (suspended || comingUp || recorded == State::Deleting) co_await release();
  co_await offload([&] { folder_.tidy(guest_ != nullptr); });

  if (suspended) {
    settle(State::Suspended);
  } else if (recorded == State::Creating) {
    settle(State::Creating);
  } else if (guest_ && (recorded == State::Paused || recorded == State::Pausing)) {
    settle(State::Paused);
    co_await pause();
  } else if (guest_) {
    settle(State::Running);
    co_await resume();
  } else if (recorded == State::Failed) {
    settle(State::Failed);
  } else if (comingUp || recorded == State::Stopped || recorded == State::Stopping) {
    settle(State::Stopped);
  } else {
    settle(State::Failed, "vmm_exited", "the VMM ended while no server was running");
  }
}

Task<> Sandbox::create() {
  // Until it is admitted, nothing of it exists.
  settle(State::Deleted);
  co_await offload([&] {
    folder_.remove();
    Capacity::requireDiskRoom(folder_.path().parent_path(), spec_.shape);
  });
  const auto reservation = host_.capacity.reserve(spec_.shape);
  try {
    const BaseSnapshot base = co_await host_.snapshots.obtain(spec_.release, spec_.shape);
    co_await offload([&] { folder_.create(base.disk, base.memoryBlob); });
    auto guest = co_await Guest::restore(host_.driver, machineSpec(), base.files);
    attach(guest, reservation);
  } catch (const std::exception& error) {
    settle(State::Failed, "start_failed", error.what());
    throw;
  }
  status_.startedFrom = "snapshot";
  co_await activate();
}

Task<> Sandbox::pause() {
  co_await guest_->machine().pause();
  settle(State::Paused);
}

Task<> Sandbox::resume() {
  co_await guest_->machine().resume();
  settle(State::Running);
  // It runs whether or not its clock could be set.
  const auto failure = co_await attempt(identify(kGuestPatience));
  if (failure) log::warning("{}: its clock was not set: {}", spec_.id, failure->what());
}

Task<> Sandbox::suspend() {
  const bool wasPaused = status_.state == State::Paused;
  const auto failure = co_await attempt(writeSnapshot());
  if (failure) {
    co_await offload([&] { folder_.tidy(true); });
    if (wasPaused) co_await attempt(pause());
    if (!wasPaused) co_await attempt(resume());
    throw Error(failure->code(), fmt::format("the sandbox was not suspended: {}", failure->what()));
  }
  settle(State::Suspended);
  co_await release();
}

Task<> Sandbox::writeSnapshot() {
  co_await offload([&] { folder_.beginSnapshot(); });
  // With its disk flushed, the sandbox can start from its files if its memory cannot be restored.
  // Only a guest that runs can flush.
  if (status_.state == State::Paused) co_await guest_->machine().resume();
  const link::Agent agent = guest_->agent(kGuestPatience);
  const auto unflushed = co_await attempt(agent.flush());
  if (unflushed) log::warning("{}: its disk was not flushed: {}", spec_.id, unflushed->what());

  vmm::Machine& machine = guest_->machine();
  co_await machine.pause();
  const vmm::SavedMemory saved = co_await machine.save(image::Snapshot::filesIn(folder_.draft()));
  co_await offload([&] { folder_.commitSnapshot(machine.platform(), saved); });
}

Task<> Sandbox::restore() {
  const auto reservation = host_.capacity.reserve(spec_.shape);
  const vmm::SavedFiles files{image::Snapshot::filesIn(folder_.snapshot()).state,
                              folder_.flatMemory()};
  try {
    co_await offload([&] {
      const image::Snapshot snapshot = image::Snapshot::open(folder_.snapshot()).value();
      if (snapshot.platform() != host_.driver.platform()) {
        throw Error(
            Code::FailedPrecondition,
            fmt::format("it was saved by {}, and this server runs {}",
                        snapshot.platform().describe(), host_.driver.platform().describe()));
      }
      snapshot.flatten(host_.library, files.memory);
    });
    auto guest = co_await Guest::restore(host_.driver, machineSpec(), files);
    attach(guest, reservation);
  } catch (const std::exception& error) {
    if (Error::current().code() == Code::CapacityUnavailable) throw;
    throw Error(Code::FailedPrecondition,
                fmt::format("the sandbox's memory cannot be restored: {}. Its files are kept, and "
                            "the action `start` boots it from them",
                            error.what()))
        .with("reason", "memory_not_restorable");
  }
  const auto failure = co_await attempt(offload([&] {
    folder_.retireSnapshot();
    folder_.tidy(true);
  }));
  if (failure) {
    co_await release();
    throw Error(*failure);
  }
  status_.startedFrom = "snapshot";
  co_await activate();
}

Task<> Sandbox::restoreOrBoot() {
  const auto failure = co_await attempt(restore());
  if (!failure) co_return;
  if (failure->detail("reason") != "memory_not_restorable") throw Error(*failure);
  log::warning("{}: {}", spec_.id, failure->what());
  co_await boot();
  settle(State::Running, "memory_lost",
         "its memory could not be restored, so it was booted from its files");
}

Task<> Sandbox::boot() {
  const bool hasDisk = co_await offload([&] { return fs::exists(folder_.disk()); });
  if (!hasDisk) {
    throw Error(Code::FailedPrecondition,
                "the sandbox has no disk to start from; delete it and create another");
  }
  const auto reservation = host_.capacity.reserve(spec_.shape);
  const vmm::BootSource source = co_await host_.snapshots.bootSource();
  co_await stop(false);
  auto guest = co_await Guest::boot(host_.driver, machineSpec(), source);
  attach(guest, reservation);
  status_.startedFrom = "boot";
  co_await activate();
}

Task<> Sandbox::stop(bool gently) {
  if (guest_ && gently) {
    if (status_.state == State::Paused) co_await attempt(guest_->machine().resume());
    const link::Agent agent = guest_->agent(kGuestPatience - kTerminationGrace);
    const auto failure = co_await attempt(agent.shutDown(kTerminationGrace));
    if (failure) log::warning("{}: it did not shut down: {}", spec_.id, failure->what());
  }
  co_await offload([&] { folder_.retireSnapshot(); });
  settle(State::Stopped);
  co_await release();
  co_await offload([&] {
    if (fs::exists(folder_.disk())) folder_.syncDisk();
  });
}

Task<> Sandbox::remove() {
  co_await release();
  settle(State::Failed, "delete_failed", "its files could not all be removed; delete it again");
  co_await offload([&] { folder_.remove(); });
  settle(State::Deleted);
}

void Sandbox::attach(std::shared_ptr<Guest> guest, Capacity::Reservation reservation) {
  guest_ = std::move(guest);
  reservation_ = std::move(reservation);
  status_.vmm = guest_->machine().platform().vmm;
  status_.isolation = guest_->machine().platform().isolation;
  spawn(watch(shared_from_this(), guest_));
}

Task<> Sandbox::release() {
  if (const auto guest = std::exchange(guest_, nullptr)) co_await guest->destroy();
  reservation_.reset();
  co_await offload([&] { folder_.tidy(false); });
}

Task<> Sandbox::activate() {
  auto failure = co_await attempt(guest_->machine().resume());
  if (!failure) failure = co_await attempt(identify(kStartPatience));
  if (!failure) co_return settle(State::Running);
  const auto guest = guest_;
  co_await release();
  settle(State::Failed, "start_failed",
         fmt::format("the guest did not come up: {}; its console ended {}", failure->what(),
                     lastWords(guest->recentConsole())));
  throw Error(Code::Internal, status_.message);
}

Task<> Sandbox::identify(Duration patience) {
  const link::Agent agent = guest_->agent(patience);
  co_await agent.identify(identityOf(spec_));
}

Task<> Sandbox::noteIfEnded() {
  if (!guest_ || !guest_->hasEnded()) co_return;
  const Ending ending = co_await guest_->awaitEnding();
  log::warning("{}: {}", spec_.id, ending.message);
  co_await release();
  settle(ending.state, ending.reason, ending.message);
  host_.onEnded(spec_.id);
}

Task<> Sandbox::watch(std::shared_ptr<Sandbox> self, std::shared_ptr<Guest> guest) {
  co_await guest->awaitEnding();
  const auto lock = co_await self->stepping_.lock();
  co_await self->noteIfEnded();
}

void Sandbox::settle(State state, std::string reason, std::string message) {
  status_.state = state;
  status_.reason = std::move(reason);
  status_.message = std::move(message);
}

vmm::MachineSpec Sandbox::machineSpec() const {
  return host_.snapshots.machineSpec(spec_, folder_.path());
}

}  // namespace sandlot::node
