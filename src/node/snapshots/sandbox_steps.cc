// The steps by which a sandbox gives a snapshot, or takes one's place.

#include <fmt/format.h>

#include "base/defer.h"
#include "base/log.h"
#include "node/archive/archives.h"
#include "node/sandbox.h"
#include "node/snapshots/capture.h"
#include "node/snapshots/store.h"

namespace sandlot::node {
namespace {

using store::State;

constexpr Duration kFlushPatience = 5min;
// Leaves the host's disk to the create's own record and the first command.
constexpr Duration kSyncDelay = 1s;
constexpr const char* kForeignMemory =
    "the snapshot's memory is from another VMM or CPU, so it has the snapshot's files alone";

// Its source may be deleted at once, which leaves this the only copy of the files.
Task<> syncSoon(SandboxFolder folder) {
  co_await sleepFor(kSyncDelay);
  try {
    co_await offload([&] { folder.syncDisk(); });
  } catch (const Error& error) {
    if (error.systemError() != ENOENT) throw;
  }
}

Task<> finishInto(Capture& capture, vmm::Machine* machine, uint64_t& addedBytes) {
  addedBytes = co_await capture.finish(machine);
}

}  // namespace

Task<uint64_t> Sandbox::capture(SnapshotRequest request) {
  const auto lock = co_await stepping_.lock();
  if (unadopted_) co_await retryAdoption();
  if (!guest_) co_await host_.archives.complete(folder_);
  SnapshotStore& store = host_.store;
  uint64_t addedBytes = 0;
  auto failure = co_await attempt(writeCapture(request, addedBytes));
  if (failure) co_await noteIfEnded();
  co_await offload([&] {
    const Defer cleanUp([&] {
      removeQuietly(store.draftOf(request.id));
      folder_.tidy(guest_ != nullptr);
    });
    if (failure) {
      throw Error(failure->code(), fmt::format("no snapshot was taken: {}", failure->what()));
    }
    fs::rename(store.draftOf(request.id), store.pathOf(request.id));
    Defer undo([&] { removeQuietly(store.pathOf(request.id)); });
    if (request.durability == Durability::PowerCut) syncPath(store.pathOf(request.id) / "..");
    undo.dismiss();
  });
  if (request.durability == Durability::PowerCut) {
    co_await store.share(request.id, spec_.release.layers);
  }
  co_return addedBytes;
}

Task<> Sandbox::writeCapture(const SnapshotRequest& request, uint64_t& addedBytes) {
  if (request.withMemory && !hasMemory(status_.state)) throw Error(Code::Conflict, "its VM ended");
  const auto basis = request.basis.empty() ? nullptr : host_.store.pin(request.basis);
  Capture capture(folder_, host_.store.draftOf(request.id), request,
                  basis ? host_.store.pathOf(request.basis) : fs::path());
  const bool wasRunning = status_.state == State::Running;
  const auto agent = wasRunning ? std::optional(guest_->agent(kFlushPatience)) : std::nullopt;
  // Without the memory, what the guest has not flushed is lost, so then a failure counts.
  Capture::Flush flushIfRunning;
  if (wasRunning) flushIfRunning = [&] { return request.withMemory ? flush() : agent->flush(); };
  if (guest_) co_await offload([&] { folder_.forgetLostBase(host_.library); });
  co_await capture.begin(flushIfRunning);
  if (!guest_) co_return co_await finishInto(capture, nullptr, addedBytes);

  std::shared_ptr<void> room;
  if (request.withMemory) room = co_await claimRoomForMemory();
  if (wasRunning) co_await capture.copyAhead(*guest_);
  const auto failure = co_await attempt(capture.pauseAndSave(*guest_));
  room.reset();
  if (wasRunning) {
    // Until a resume succeeds, the VM may be frozen.
    settle(State::Paused, status_.reason, status_.message);
    co_await guest_->resume();
    status_.state = State::Running;
  }
  if (failure) throw Error(*failure);
  std::vector<Task<>> rest;
  rest.push_back(finishInto(capture, &guest_->machine(), addedBytes));
  if (wasRunning) rest.push_back(setClock());
  co_await allOf(std::move(rest));
}

Task<> Sandbox::createFromSnapshot(Capacity::Reservation reservation) {
  std::optional<ReadySnapshot> ready;
  try {
    ready = co_await host_.store.prepare(spec_.snapshot);
    co_await offload([&] {
      folder_.stage(ready->snapshot, ready->files.has_value(), Durability::Crash);
      folder_.commitStaged(/*suspended=*/false);
    });
    if (ready->files) co_await load(ready->snapshot, *ready->files, reservation);
  } catch (const std::exception& error) {
    settle(State::Failed, "start_failed", error.what());
    throw;
  }
  spawn(syncSoon(folder_));
  if (ready->files) {
    status_.startedFrom = "snapshot";
    co_return co_await activate(runFirstTime());
  }
  settle(State::Failed, "start_failed", "it did not boot from the snapshot's files");
  co_await boot(reservation);
  if (ready->snapshot.hasMemory()) settle(State::Running, "memory_lost", kForeignMemory);
}

// Nothing of the sandbox is given up until the snapshot has been checked and copied.
Task<> Sandbox::rollBack(bool restart) {
  auto reservation = reservation_;
  if (restart && !reservation) reservation = host_.capacity.reserve(spec_.shape);
  const ReadySnapshot ready = co_await host_.store.prepare(spec_.snapshot);
  co_await blobs_.fetch(spec_.release.layers);
  if (ready.files) co_await blobs_.fetch(ready.snapshot.foundation().blobs());
  co_await offload(
      [&] { folder_.stage(ready.snapshot, ready.files.has_value(), Durability::PowerCut); });
  co_await release();
  settle(State::Failed, "rollback_failed", "its rollback was cut short; roll it back again");
  co_await offload([&] { folder_.commitStaged(/*suspended=*/true); });
  settle(ready.files ? State::Suspended : State::Stopped);
  if (restart && ready.files) {
    co_await load(ready.snapshot, *ready.files, reservation);
    co_await leaveSnapshot(/*staysPaused=*/false);
  } else if (restart) {
    co_await boot(reservation);
  }
  if (ready.snapshot.hasMemory() && !ready.files) {
    settle(status_.state, "memory_lost", kForeignMemory);
  }
}

}  // namespace sandlot::node
