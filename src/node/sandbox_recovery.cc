// How a server takes over what an earlier one left of a sandbox.

#include <fmt/format.h>

#include "base/log.h"
#include "node/archive/archives.h"
#include "node/sandbox.h"

namespace sandlot::node {
namespace {

using store::State;

// A VMM that takes longer to answer does not hold up the server's start.
constexpr Duration kAlignmentPatience = 2s;

bool wasComingUp(State recorded) {
  return recorded == State::Creating || recorded == State::Starting;
}

// The step's files are in place, and the crash may have come before their sync.
bool mayBeUnsynced(State recorded) {
  return recorded == State::Suspending || recorded == State::Stopping ||
         recorded == State::Restoring;
}

}  // namespace

Task<> Sandbox::recover(State recorded) {
  auto lock = co_await stepping_.lock();
  const auto failure = co_await attempt(adopt(recorded));
  if (failure && !guest_) {
    unadopted_ = recorded;
    settle(recorded == State::Suspended ? recorded : State::Failed, "adoption_failed",
           failure->what());
  }
  if (failure) log::warning("{}: while taking it over: {}", spec_.id, failure->what());
  if (!guest_) co_return;
  isAligning_ = true;
  spawn(alignAndUnlock(shared_from_this(), recorded, std::move(lock)));
  const Deadline deadline = after(kAlignmentPatience);
  for (bool inTime = true; inTime && isAligning_;) inTime = co_await aligned_.wait(deadline);
}

// It asks nothing of a VMM that it finds, and gives the sandbox the state that alignVm() will.
Task<> Sandbox::adopt(State recorded) {
  const bool exists = co_await offload([&] {
    folder_.requireKnownFormat();
    return fs::exists(folder_.path());
  });
  const bool suspended = co_await host_.archives.reclaim(folder_);
  co_await holdBlobs();
  if (exists) {
    auto guest = co_await Guest::adopt(machineSpec());
    if (guest) attach(guest, host_.capacity.count(spec_.shape));
  }
  // No command has run in a VM that was still coming up, so that step can simply be done again.
  if (suspended || wasComingUp(recorded) || recorded == State::Deleting) co_await release();
  if (guest_) co_return settle(recorded == State::Paused ? State::Paused : State::Running);
  co_await offload([&] {
    folder_.tidy(/*hasVm=*/false);
    folder_.discardStaged();
    if (mayBeUnsynced(recorded) && fs::exists(folder_.disk())) folder_.syncDisk();
  });

  if (suspended) {
    settle(State::Suspended);
  } else if (recorded == State::Creating || recorded == State::Failed) {
    settle(recorded);
  } else if (wasComingUp(recorded) || recorded == State::Stopped || recorded == State::Stopping) {
    settle(State::Stopped);
  } else {
    settle(State::Failed, "vmm_exited", "the VMM ended while no server was running");
  }
}

// Has an adopted VM run or stand still, as its state says.
Task<> Sandbox::alignVm(State recorded) {
  const bool mayBePaused = co_await offload([&] {
    const bool wasSaving = fs::exists(folder_.draft());
    folder_.discardStaged();
    // The record will soon say "running". Until that is so, a draft tells a next server otherwise.
    std::error_code noRoom;
    if (recorded != State::Running) fs::create_directory(folder_.draft(), noRoom);
    return wasSaving || recorded != State::Running;
  });
  std::optional<Error> failure;
  if (recorded == State::Paused) {
    failure = co_await attempt(guest_->pause());
  } else if (mayBePaused) {
    failure = co_await attempt(resume());
  }
  co_await offload([&] { folder_.tidy(/*hasVm=*/true); });
  if (!failure) co_return;
  log::warning("{}: while taking it over: {}", spec_.id, failure->what());
  // Until a resume succeeds, the VM may be frozen.
  settle(State::Paused);
  host_.onEnded(spec_.id);
}

// Steps wait for this, and so find the VM as its state says.
Task<> Sandbox::alignAndUnlock(std::shared_ptr<Sandbox> self, State recorded, Mutex::Lock lock) {
  co_await attempt(self->alignVm(recorded));
  self->isAligning_ = false;
  self->aligned_.notify();
  co_await self->noteIfEnded();
  lock.reset();
}

// Nothing may touch the disk while an unknown VMM might be using it.
Task<> Sandbox::retryAdoption() {
  const State recorded = *unadopted_;
  const auto failure = co_await attempt(adopt(recorded));
  if (failure && !guest_) {
    throw Error(Code::FailedPrecondition,
                fmt::format("the sandbox's VM cannot be taken over: {}", failure->what()));
  }
  unadopted_.reset();
  if (guest_) co_await alignVm(recorded);
}

}  // namespace sandlot::node
