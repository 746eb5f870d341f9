// The steps that put a sandbox's memory on disk, and bring it back.

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "image/host_disk.h"
#include "node/archive/archives.h"
#include "node/sandbox.h"
#include "node/snapshots/capture.h"
#include "node/spares.h"

namespace sandlot::node {
namespace {

using store::State;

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

// All that a guest has changed is among the pages that its VMM shares with no file. It blocks.
uint64_t privateBytesOf(pid_t pid) {
  const std::string status = readFileIfPresent(fmt::format("/proc/{}/status", pid)).value_or("");
  return (numberFieldOf(status, "RssAnon") + numberFieldOf(status, "VmSwap")) << 10;
}

}  // namespace

Task<std::shared_ptr<void>> Sandbox::claimRoomForMemory() {
  const pid_t pid = guest_->machine().process()->pid();
  const uint64_t all = spec_.shape.memoryBytes();
  const uint64_t bytes = co_await offload([&] { return std::min(all, privateBytesOf(pid)); });
  co_return co_await image::claimRoom(folder_.path(), bytes, "save the sandbox's memory");
}

Task<std::optional<Error>> Sandbox::retireSnapshot() {
  auto failure = co_await attempt(offload([&] { folder_.retireSnapshot(); }));
  if (!failure) co_return std::nullopt;
  const bool isUnchanged =
      co_await offload([&] { return folder_.isSuspended() || fs::exists(folder_.archiveMark()); });
  if (isUnchanged) throw Error(*failure);
  co_return failure;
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
    folder_.forgetLostBase(host_.library);
    return folder_.checkBasis();
  });
  if (status_.state == State::Running) co_await flush();
  auto room = co_await claimRoomForMemory();
  co_await guest_->pause();
  vmm::Machine& machine = guest_->machine();
  const vmm::SavedMemory saved = co_await saveMemory(machine, folder_, hasBasis);
  room.reset();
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
  std::optional<Error> failure;
  try {
    // Once the snapshot is gone, ending this VM would lose the memory.
    const auto unsynced = co_await retireSnapshot();
    if (unsynced) log::warning("{}: its wake was not synced: {}", spec_.id, unsynced->what());
    co_await offload([&] { folder_.tidy(true); });
  } catch (const std::exception&) {
    failure = Error::current();
  }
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
  try {
    const image::Snapshot snapshot = co_await offload([&] {
      image::Snapshot saved = folder_.savedMemory();
      saved.requirePlatform(host_.driver.platform());
      saved.verify();
      return saved;
    });
    co_await blobs_.fetch(snapshot.foundation().blobs());
    const std::string base = snapshot.foundation().memory;
    if (!base.empty()) co_await host_.library.verify(base);
    const vmm::SavedFiles files = co_await offload([&] {
      auto patched = snapshot.asPatches(host_.library);
      return patched ? std::move(*patched)
                     : snapshot.flattenMemory(host_.library, folder_.flatMemory());
    });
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
  auto guest = co_await host_.spares.restore(machineSpec(), files);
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

}  // namespace sandlot::node
