// The steps that begin and end a sandbox's life, or its guest's.

#include <fmt/format.h>

#include "base/log.h"
#include "egress/network.h"
#include "node/pools/move_folder.h"
#include "node/sandbox.h"
#include "node/spares.h"
#include "node/start_command.h"

namespace sandlot::node {
namespace {

using store::State;

constexpr Duration kTerminationGrace = 5s;
// Leaves the processor to the create's first command.
constexpr Duration kVerifyDelay = 1s;

Task<> verifyBase(image::Library& library, BaseSnapshot base) {
  const std::vector<std::string> blobs{base.files.state.filename(), base.disk.filename(),
                                       base.memoryBlob};
  for (const std::string& blob : blobs) co_await library.verify(blob);
}

Task<> verifyBaseSoon(image::Library& library, BaseSnapshot base) {
  co_await sleepFor(kVerifyDelay);
  co_await verifyBase(library, std::move(base));
}

}  // namespace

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
    co_await createFromBase(reservation);
  } catch (const std::exception& error) {
    settle(State::Failed, "start_failed", error.what());
    throw;
  }
  status_.startedFrom = "snapshot";
  co_await activate(runFirstTime());
}

// One failure may be chance, or damage that a check mends. After two the VMM has refused the base.
Task<> Sandbox::createFromBase(Capacity::Reservation reservation) {
  co_await blobs_.fetch(spec_.release.layers);
  for (int tries = 1;; ++tries) {
    const BaseSnapshot base = co_await host_.snapshots.obtain(spec_.release, spec_.shape);
    blobs_.add(base.blobs);
    const auto failure = co_await attempt(loadBase(base, reservation));
    if (!failure) co_return spawn(verifyBaseSoon(host_.library, base));
    // A blob may be missing, or a VMM may hang up on a state that it cannot read.
    const int cause = failure->systemError();
    const bool mayBeTheBase =
        cause == 0 || cause == ENOENT || cause == EPIPE || cause == ECONNRESET;
    const bool isHostsFault = failure->code() != Code::Internal || !mayBeTheBase;
    if (isHostsFault || tries == 3) throw Error(*failure);
    co_await verifyBase(host_.library, base);
    if (tries == 1) continue;
    const bool isDisowned = co_await host_.library.disown(base.memoryBlob);
    if (!isDisowned) throw Error(*failure);
    log::warning("the base snapshot of {} is made again, since it does not load: {}",
                 spec_.release.name, failure->what());
  }
}

Task<> Sandbox::loadBase(const BaseSnapshot& base, Capacity::Reservation reservation) {
  modulesBlob_ = base.modulesBlob;
  co_await offload([&] { folder_.create(base.disk, {base.memoryBlob, modulesBlob_}); });
  auto guest = co_await host_.spares.restore(machineSpec(), base.files);
  attach(guest, reservation);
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
  const auto unsynced = co_await retireSnapshot();
  settle(State::Stopped);
  co_await release();
  co_await offload([&] {
    if (fs::exists(folder_.disk())) folder_.syncDisk();
  });
  if (unsynced) throw Error(*unsynced);
}

Task<> Sandbox::remove() {
  co_await host_.cache.claim(folder_.id());
  co_await release();
  settle(State::Failed, "delete_failed", "its files could not all be removed; delete it again");
  co_await offload([&] {
    folder_.remove();
    // A pooled VM's folder is swept at every start.
    if (!spec_.id.empty()) folder_.syncRemoval();
  });
  host_.network.forget(spec_.id);
  blobs_.clear();
  settle(State::Deleted);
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

}  // namespace sandlot::node
