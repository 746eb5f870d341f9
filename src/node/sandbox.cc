#include "node/sandbox.h"

#include <fmt/format.h>

#include "base/log.h"
#include "egress/network.h"
#include "node/archive/archives.h"
#include "node/pools/move_folder.h"
#include "node/snapshots/capture.h"
#include "node/start_command.h"

namespace sandlot::node {
namespace {

using store::State;

// A guest that takes longer than this to flush or to answer is not waited for.
constexpr Duration kGuestPatience = 30s;

constexpr Duration kTerminationGrace = 5s;
constexpr std::string_view kNotRestorable = "memory_not_restorable";

Error explainFailedRestore(const Error& cause) {
  if (cause.code() == Code::CapacityUnavailable || cause.code() == Code::ServiceUnavailable) {
    return cause;
  }
  // Other failures may pass, and are no reason to give the memory up unasked.
  const bool final = image::isUnusable(cause);
  const Error error(
      Code::FailedPrecondition,
      fmt::format(
          "the sandbox's memory cannot be restored: {}. {}", cause.what(),
          final
              ? "Its files are kept, and the action `start` boots it from them"
              : "Nothing is lost, so try again; or `stop` and `start` it to boot from its files"));
  return error.with("reason", final ? kNotRestorable : "restore_failed");
}

Error notSuspended(const Error& cause) {
  return {cause.code(), fmt::format("the sandbox was not suspended: {}", cause.what())};
}

}  // namespace

Task<> Sandbox::recover(State recorded) {
  const auto lock = co_await stepping_.lock();
  const auto failure = co_await attempt(adopt(recorded));
  if (failure && !guest_) {
    unadopted_ = recorded;
    settle(recorded == State::Suspended ? recorded : State::Failed, "adoption_failed",
           failure->what());
  }
  if (failure) log::warning("{}: while taking it over: {}", spec_.id, failure->what());
  co_await noteIfEnded();
}

Task<> Sandbox::perform(Step step, std::string snapshot, std::string archive) {
  const auto lock = co_await stepping_.lock();
  spec_.snapshot = std::move(snapshot);
  spec_.archive = std::move(archive);
  if (unadopted_) {
    co_await retryAdoption();
    if (guest_ && step == Step::Boot) co_return;
    if (status_.state == State::Suspended && step == Step::Boot) step = Step::RestoreOrBoot;
  }
  const bool needsVm = step == Step::Pause || step == Step::Resume || step == Step::Suspend;
  if (needsVm && !guest_) throw Error(Code::Conflict, status_.message);
  if (!guest_ && step != Step::Create && step != Step::Delete) {
    co_await host_.archives.complete(folder_);
  }
  const auto failure = co_await attempt(run(step));
  if (!failure) co_return;
  co_await noteIfEnded();
  co_await offload([&] {
    folder_.tidy(guest_ != nullptr);
    folder_.discardStaged();
  });
  throw Error(*failure);
}

Task<> Sandbox::applyNetwork(std::shared_ptr<const egress::Policy> policy) {
  const auto lock = co_await stepping_.lock();
  spec_.network = std::move(policy);
  host_.network.setPolicy(spec_.id, spec_.network);
  if (status_.state != State::Running) co_return;
  const link::Agent agent = guest_->agent(kGuestPatience);
  // The policy is in force whatever the guest does.
  const auto failure = co_await attempt(host_.network.prepareGuest(spec_.id, agent));
  if (failure)
    log::warning("{}: it was not prepared for its policy: {}", spec_.id, failure->what());
}

Task<> Sandbox::leavePool(SandboxSpec spec, fs::path folder, Capacity::Reservation reservation) {
  const auto lock = co_await stepping_.lock();
  if (!guest_) throw Error(Code::Internal, "the pooled VM has ended");
  formerPath_ = co_await offload([&] { return moveFolderInUse(folder_.path(), folder); });
  folder_ = SandboxFolder(folder);
  spec_ = std::move(spec);
  reservation_ = std::move(reservation);
  status_.startedFrom = "pool";
  connectNetwork();
  co_await activate(identify(kGuestPatience));
}

Task<> Sandbox::run(Step step) {
  switch (step) {
    case Step::Create: return create();
    case Step::Pause: return pause();
    case Step::Resume: return resume();
    case Step::Suspend: return suspend();
    case Step::Restore: return restore(false);
    case Step::RestorePaused: return restore(true);
    case Step::RestoreOrBoot: return restoreOrBoot();
    case Step::Boot: return boot(nullptr);
    case Step::Stop: return stop(true);
    case Step::Kill: return stop(false);
    case Step::RollBack: return rollBack(false);
    case Step::RollBackAndRun: return rollBack(true);
    case Step::Delete: break;
  }
  return remove();
}

Task<> Sandbox::adopt(State recorded) {
  const bool exists = co_await offload([&] { return fs::exists(folder_.path()); });
  const bool suspended = co_await host_.archives.reclaim(folder_);
  co_await holdBlobs();
  if (exists) {
    auto guest = co_await Guest::adopt(machineSpec());
    if (guest) attach(guest, host_.capacity.count(spec_.shape));
  }
  // No command has run in a VM that was still coming up, so that step can simply be done again.
  const bool comingUp = recorded == State::Creating || recorded == State::Starting;
  if (suspended || comingUp || recorded == State::Deleting) co_await release();
  const bool wasSaving = co_await offload([&] { return fs::exists(folder_.draft()); });
  if (guest_ && wasSaving && recorded == State::Running) {
    // Until a resume succeeds, the VM may be frozen.
    settle(State::Paused);
    co_await guest_->resume();
  }
  co_await offload([&] {
    folder_.tidy(guest_ != nullptr);
    folder_.discardStaged();
  });

  if (suspended) {
    settle(State::Suspended);
  } else if (recorded == State::Creating) {
    settle(State::Creating);
  } else if (guest_ && recorded == State::Paused) {
    co_await freeze();
  } else if (guest_) {
    settle(State::Running);
    // One that was left running needs nothing, and so cannot hold up the server's start.
    if (recorded != State::Running) co_await resume();
  } else if (recorded == State::Failed) {
    settle(State::Failed);
  } else if (comingUp || recorded == State::Stopped || recorded == State::Stopping) {
    settle(State::Stopped);
  } else {
    settle(State::Failed, "vmm_exited", "the VMM ended while no server was running");
  }
}

// Nothing may touch the disk while an unknown VMM might be using it.
Task<> Sandbox::retryAdoption() {
  const auto failure = co_await attempt(adopt(*unadopted_));
  if (failure && !guest_) {
    throw Error(Code::FailedPrecondition,
                fmt::format("the sandbox's VM cannot be taken over: {}", failure->what()));
  }
  unadopted_.reset();
}

Task<> Sandbox::create() {
  // Until it is admitted, nothing of it exists.
  settle(State::Deleted);
  co_await host_.cache.claim(folder_.id());
  co_await offload([&] {
    folder_.remove();
    Capacity::requireDiskRoom(folder_.path().parent_path(), spec_.shape);
  });
  const auto reservation = spec_.id.empty() ? nullptr : host_.capacity.reserve(spec_.shape);
  if (!spec_.snapshot.empty()) co_return co_await createFromSnapshot(reservation);
  try {
    co_await blobs_.fetch(spec_.release.layers);
    const BaseSnapshot base = co_await host_.snapshots.obtain(spec_.release, spec_.shape);
    blobs_.add(base.blobs);
    modulesBlob_ = base.modulesBlob;
    co_await offload([&] { folder_.create(base.disk, {base.memoryBlob, modulesBlob_}); });
    auto guest = co_await Guest::restore(host_.driver, machineSpec(), base.files);
    attach(guest, reservation);
  } catch (const std::exception& error) {
    settle(State::Failed, "start_failed", error.what());
    throw;
  }
  status_.startedFrom = "snapshot";
  co_await activate(runFirstTime());
}

// Only a guest that runs can flush, and a suspend may follow.
Task<> Sandbox::pause() {
  co_await flush();
  co_await freeze();
}

// A VMM that does not answer may pause later, so it counts as paused: a resume then sets it right.
Task<> Sandbox::freeze() {
  settle(State::Paused);
  co_await guest_->pause();
}

// With its disk flushed, a sandbox can start from its files if its memory cannot be restored.
Task<> Sandbox::flush() {
  const link::Agent agent = guest_->agent(kGuestPatience);
  const auto failure = co_await attempt(agent.flush());
  if (failure) log::warning("{}: its disk was not flushed: {}", spec_.id, failure->what());
}

Task<> Sandbox::resume() {
  co_await guest_->resume();
  settle(State::Running);
  co_await setClock();
}

// It runs whether or not its clock could be set.
Task<> Sandbox::setClock() {
  const auto failure = co_await attempt(identify(kGuestPatience));
  if (failure) log::warning("{}: its clock was not set: {}", spec_.id, failure->what());
}

Task<> Sandbox::suspend() {
  const bool wasPaused = status_.state == State::Paused;
  const bool isArchived = !spec_.archive.empty();
  if (isArchived) {
    const auto refusal = co_await attempt(prepareArchive());
    if (refusal) throw notSuspended(*refusal);
  }
  const auto failure = co_await attempt(writeSnapshot());
  if (failure) {
    co_await offload([&] { folder_.tidy(true); });

    // Until a resume succeeds, the VM may be frozen.
    settle(State::Paused);
    if (!wasPaused) co_await attempt(resume());
    throw notSuspended(*failure);
  }
  settle(State::Suspended);
  co_await release();
  if (!isArchived) co_return;
  // The archive is safe whatever becomes of these files.
  const auto unmarked = co_await attempt(host_.archives.leaveToCache(folder_, spec_.archive));
  if (unmarked) log::warning("{}: its files are not in the cache: {}", spec_.id, unmarked->what());
  blobs_.clear();
}

Task<> Sandbox::writeSnapshot() {
  const bool hasBasis = co_await offload([&] {
    folder_.beginDraft();
    return folder_.checkBasis();
  });
  if (status_.state == State::Running) co_await flush();
  co_await guest_->pause();
  vmm::Machine& machine = guest_->machine();
  const vmm::SavedMemory saved = co_await saveMemory(machine, folder_, hasBasis);
  const image::Snapshot memory = co_await offload(
      [&] { return folder_.sealDraft(machine.platform(), saved, Durability::PowerCut); });
  if (!spec_.archive.empty()) {
    co_await uploadArchive(host_.library, folder_, spec_.archive, memory, spec_.release.layers);
  }
  co_await offload([&] { folder_.commitSnapshot(); });
}

Task<> Sandbox::restore(bool staysPaused) {
  co_await loadSnapshot();
  co_await leaveSnapshot(staysPaused);
}

Task<> Sandbox::leaveSnapshot(bool staysPaused) {
  const auto failure = co_await attempt(offload([&] {
    folder_.retireSnapshot();
    folder_.tidy(true);
  }));
  if (failure) {
    co_await release();
    throw Error(*failure);
  }
  status_.startedFrom = "snapshot";
  if (staysPaused) co_return settle(State::Paused);
  // This memory is the only copy now, so an agent that is slow to answer must not cost it.
  co_await activate(resume());
}

Task<> Sandbox::loadSnapshot() {
  const auto reservation = host_.capacity.reserve(spec_.shape);
  const vmm::SavedFiles files{image::Snapshot::filesIn(folder_.snapshot()).state,
                              folder_.flatMemory()};
  try {
    const image::Snapshot snapshot = co_await offload([&] {
      image::Snapshot saved = folder_.savedMemory();
      saved.requirePlatform(host_.driver.platform());
      saved.verify();
      return saved;
    });
    co_await blobs_.fetch(snapshot.foundation().blobs());
    co_await offload([&] { snapshot.flattenMemory(host_.library, files.memory); });
    co_await load(snapshot, files, reservation);
  } catch (const std::exception&) {
    throw explainFailedRestore(Error::current());
  }
}

Task<> Sandbox::load(const image::Snapshot& snapshot, vmm::SavedFiles files,
                     Capacity::Reservation reservation) {
  modulesBlob_ = snapshot.foundation().modules;
  co_await blobs_.fetch(snapshot.foundation().blobs());
  co_await blobs_.fetch(spec_.release.layers);
  co_await offload([&] { folder_.setFoundation({.modules = modulesBlob_}); });
  auto guest = co_await Guest::restore(host_.driver, machineSpec(), files);
  attach(guest, reservation);
}

Task<> Sandbox::restoreOrBoot() {
  const auto failure = co_await attempt(restore(false));
  if (!failure) co_return;
  if (failure->detail("reason") != kNotRestorable) throw Error(*failure);
  log::warning("{}: {}", spec_.id, failure->what());
  co_await boot(nullptr);
  settle(State::Running, "memory_lost",
         "its memory could not be restored, so it was booted from its files");
}

Task<> Sandbox::boot(Capacity::Reservation reservation) {
  const bool hasDisk = co_await offload([&] { return fs::exists(folder_.disk()); });
  if (!hasDisk) {
    throw Error(Code::FailedPrecondition,
                "the sandbox has no disk to start from; delete it and create another");
  }
  if (!reservation) reservation = host_.capacity.reserve(spec_.shape);
  const vmm::BootSource source = co_await host_.snapshots.bootSource();
  modulesBlob_ = co_await host_.snapshots.modulesBlob();
  co_await blobs_.fetch(spec_.release.layers);
  co_await stop(false);
  co_await offload([&] { folder_.setFoundation({.modules = modulesBlob_}); });
  auto guest = co_await Guest::boot(host_.driver, machineSpec(), source);
  attach(guest, reservation);
  status_.startedFrom = "boot";
  co_await activate(runFirstTime());
  // Its files can be reached whether or not its template's servers come up.
  const link::Agent agent = guest_->agent(kGuestPatience);
  const StartOptions options{.patience = 3min, .blindWait = 0s};
  const auto failure = co_await attempt(startServers(agent, spec_.release, options));
  if (failure) log::warning("{}: its start command failed after the boot", spec_.id);
}

Task<> Sandbox::stop(bool gently) {
  if (guest_ && gently) {
    if (status_.state == State::Paused) co_await attempt(guest_->resume());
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
  co_await host_.cache.claim(folder_.id());
  co_await release();
  settle(State::Failed, "delete_failed", "its files could not all be removed; delete it again");
  co_await offload([&] { folder_.remove(); });
  host_.network.forget(spec_.id);
  blobs_.clear();
  settle(State::Deleted);
}

void Sandbox::attach(std::shared_ptr<Guest> guest, Capacity::Reservation reservation) {
  guest_ = std::move(guest);
  reservation_ = std::move(reservation);
  status_.vmm = guest_->machine().platform().vmm;
  status_.isolation = guest_->machine().platform().isolation;
  connectNetwork();
  spawn(watch(shared_from_this(), guest_));
}

void Sandbox::connectNetwork() {
  if (spec_.id.empty()) return;
  host_.network.setPolicy(spec_.id, spec_.network);
  host_.network.connect(spec_.id, guest_);
}

Task<> Sandbox::release() {
  host_.network.disconnect(spec_.id);
  if (const auto guest = std::exchange(guest_, nullptr)) co_await guest->destroy();
  formerPath_.reset();
  reservation_.reset();
  co_await offload([&] { folder_.tidy(false); });
}

Task<> Sandbox::runFirstTime() {
  co_await guest_->resume();
  co_await identify(kStartPatience);
}

Task<> Sandbox::activate(Task<> start) {
  auto failure = co_await attempt(std::move(start));
  if (!failure && guest_->hasEnded()) failure = Error(Code::Internal, "its VMM ended");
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
  co_await host_.network.prepareGuest(spec_.id, agent);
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
  return host_.snapshots.machineSpec(spec_, folder_.path(), modulesBlob_);
}

}  // namespace sandlot::node
