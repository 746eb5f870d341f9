#include "node/snapshots/capture.h"

namespace sandlot::node {
namespace {

// A smaller disk is looked over in the pause sooner than its guest could flush it.
constexpr uint64_t kSmallDisk = 32 * vmm::kMib;
constexpr int kPassesBeforePause = 2;

}  // namespace

Task<> Capture::begin(Flush flush) {
  const bool isLarge = co_await offload([&] {
    fs::remove_all(draft_);
    makePrivateFolder(draft_);
    source_.beginDraft();
    if (request_.withMemory && !source_.isSuspended()) hasBasisForMemory_ = source_.checkBasis();
    disk_.emplace(source_.disk(), image::Snapshot::diskIn(draft_), usableBasis());
    return allocatedBytes(source_.disk()) > kSmallDisk;
  });
  // A snapshot that is kept may have to start from its files alone. And a guest that has flushed
  // is unlikely to write during the copy.
  const bool flushes = flush && (isLarge || request_.durability == Durability::PowerCut);
  for (int pass = 0; pass < (isLarge ? kPassesBeforePause : 1) && disk_->isBehind(); ++pass) {
    if (flushes) co_await flush();
    co_await offload([&] { disk_->catchUp(); });
  }
}

Task<> Capture::copyAhead(Guest& guest) {
  const vmm::SavedFiles files = image::Snapshot::filesIn(source_.draft());
  if (request_.withMemory) co_await guest.machine().prepareSave(files);
}

Task<> Capture::pauseAndSave(Guest& guest) {
  co_await guest.pause();
  vmm::Machine& machine = guest.machine();
  if (request_.withMemory) saved_ = co_await saveMemory(machine, source_, hasBasisForMemory_);
  if (disk_->isBehind()) co_await offload([&] { disk_->catchUp(); });
}

Task<uint64_t> Capture::finish(vmm::Machine* machine) {
  if (request_.withMemory && machine != nullptr) {
    co_await offload([&] { source_.commitOrigin(machine->platform(), saved_); });
    co_await machine->confirmSave();
  }
  co_return co_await offload([&] {
    image::Snapshot snapshot(draft_);
    if (request_.withMemory) {
      const image::Snapshot memory = source_.savedMemory();
      if (machine == nullptr) memory.verify();
      snapshot.shareMemory(memory);
    }
    image::SavedDisk disk = disk_->finish();
    disk_.reset();
    if (request_.durability == Durability::PowerCut) disk.layers.checksumTop();
    snapshot.addDisk(std::move(disk));
    snapshot.seal(request_.durability);
    return snapshot.addedBytes();
  });
}

// Damage must not spread from an old snapshot to a new one.
image::SavedDisk Capture::usableBasis() const {
  try {
    const auto basis = basis_.empty() ? std::nullopt : image::Snapshot::open(basis_);
    image::SavedDisk disk = basis ? basis->disk() : image::SavedDisk();
    if (!disk.hashes.empty()) disk.layers.verify();
    return disk;
  } catch (const Error&) {
    return {};
  }
}

Task<vmm::SavedMemory> saveMemory(vmm::Machine& machine, const SandboxFolder& folder,
                                  bool hasBasis) {
  const vmm::SavedFiles files = image::Snapshot::filesIn(folder.draft());
  const vmm::SavedMemory changed = co_await machine.save(files, vmm::Pages::Changed);
  if (changed.whole || hasBasis) co_return changed;
  co_return co_await machine.save(files, vmm::Pages::All);
}

}  // namespace sandlot::node
