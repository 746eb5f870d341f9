#include "node/sandbox.h"

#include <csignal>

#include "base/log.h"
#include "egress/network.h"
#include "node/archive/archives.h"

namespace sandlot::node {

using store::State;

Task<> Sandbox::perform(Step step, std::string snapshot, std::string archive) {
  // A VMM that is to end need not be waited for.
  if (isAligning_ && (step == Step::Delete || step == Step::Kill)) {
    guest_->machine().process()->signal(SIGKILL);
  }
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

// Only a guest that runs can flush, and a suspend may follow.
Task<> Sandbox::pause() {
  co_await flush();
  // A VMM that does not answer may pause later, so it counts as paused: a resume sets it right.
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
