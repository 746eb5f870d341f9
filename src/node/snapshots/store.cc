#include "node/snapshots/store.h"

#include <fmt/format.h>

#include "base/defer.h"

namespace sandlot::node {
namespace {

// Without reflinks each costs a whole memory's worth of space.
constexpr size_t kFlatFilesKept = 8;
constexpr std::string_view kFlatName = "memory.flat";

// A jailed Firecracker reads such a file as it is, however many share it.
void makeReadOnlyForAll(const fs::path& file) {
  fs::permissions(file, fs::perms::owner_read | fs::perms::group_read | fs::perms::others_read);
}

Error gone(const std::string& id) {
  return {Code::NotFound, fmt::format("the snapshot {} is gone", id)};
}

std::vector<fs::path> entriesOf(const fs::path& folder) {
  std::error_code absent;
  return {fs::directory_iterator(folder, absent), {}};
}

}  // namespace

Task<ReadySnapshot> SnapshotStore::prepare(std::string id) {
  const auto held = pin(id);
  if (!held) throw gone(id);
  const auto slot = slotOf(id);
  const auto lock = co_await slot->preparing.lock();
  slot->usedAt = Deadline::clock::now();
  // It is read through again whenever one of its files has been touched.
  const Signature current = co_await offload([&] { return signatureOf(pathOf(id)); });
  if (!slot->ready || current != slot->verified) {
    slot->ready.reset();
    slot->ready = co_await offload([&] { return verifyAndFlatten(id); });
    slot->verified = co_await offload([&] { return signatureOf(pathOf(id)); });
  }
  ReadySnapshot ready = *slot->ready;
  ready.pin = held;
  co_return ready;
}

std::shared_ptr<void> SnapshotStore::pin(const std::string& id) {
  const auto slot = slotOf(id);
  if (slot->isGoing) return nullptr;
  ++slot->pins;
  return {slot.get(), [this, slot](void*) {
            --slot->pins;
            slot->unpinned.notify();
            spawn(evictOldest());
          }};
}

Task<> SnapshotStore::remove(std::string id) {
  const auto slot = slotOf(id);
  slot->isGoing = true;
  while (slot->pins > 0) co_await slot->unpinned.wait();
  co_await offload([&] {
    std::error_code absent;
    fs::rename(pathOf(id), draftOf(id), absent);
    fs::remove_all(draftOf(id));
  });
  slots_.erase(id);
}

Task<> SnapshotStore::keepOnly(std::set<std::string> ids) {
  co_await offload([&] {
    makePrivateFolder(folder_);
    for (const fs::path& path : entriesOf(folder_)) {
      removeQuietly(ids.contains(path.filename()) ? path / kFlatName : path);
    }
  });
}

std::set<std::string> SnapshotStore::blobsInUse() const {
  std::set<std::string> blobs;
  for (const fs::path& path : entriesOf(folder_)) addBlobsOf(path, blobs);
  return blobs;
}

std::shared_ptr<SnapshotStore::Slot> SnapshotStore::slotOf(const std::string& id) {
  auto& slot = slots_[id];
  if (!slot) slot = std::make_shared<Slot>();
  return slot;
}

SnapshotStore::Signature SnapshotStore::signatureOf(const fs::path& folder) {
  Signature signature;
  for (const fs::path& file : entriesOf(folder)) {
    signature[file] = {fs::file_size(file), fs::last_write_time(file)};
  }
  return signature;
}

ReadySnapshot SnapshotStore::verifyAndFlatten(const std::string& id) const {
  const fs::path flat = pathOf(id) / kFlatName;
  Defer discard([&] { removeQuietly(flat); });
  try {
    auto snapshot = image::Snapshot::open(pathOf(id));
    if (!snapshot) throw gone(id);
    snapshot->verify();
    ReadySnapshot ready{std::move(*snapshot)};
    if (!ready.snapshot.hasMemory() || ready.snapshot.platform() != platform_) return ready;
    ready.snapshot.flattenMemory(library_, flat);
    ready.files = {image::Snapshot::filesIn(pathOf(id)).state, flat};
    makeReadOnlyForAll(flat);
    makeReadOnlyForAll(ready.files->state);
    discard.dismiss();
    return ready;
  } catch (const Error& error) {
    if (!image::isUnusable(error)) throw;
    throw Error(error.code(), fmt::format("{}; use another snapshot", error.what()))
        .with("reason", "snapshot_damaged");
  }
}

Task<> SnapshotStore::evictOldest() {
  while (true) {
    std::multimap<Deadline, std::string> idle;
    for (const auto& [id, slot] : slots_) {
      if (slot->ready && slot->pins == 0 && !slot->isGoing) idle.emplace(slot->usedAt, id);
    }
    if (idle.size() <= kFlatFilesKept) co_return;
    const std::string id = idle.begin()->second;
    const auto slot = slots_.at(id);
    slot->ready.reset();
    const auto lock = co_await slot->preparing.lock();
    if (!slot->ready) co_await offload([&] { removeQuietly(pathOf(id) / kFlatName); });
  }
}

void addBlobsOf(const fs::path& folder, std::set<std::string>& blobs) {
  const auto foundation = image::Snapshot::foundationIn(folder);
  if (foundation) blobs.insert({foundation->memory, foundation->modules});
}

}  // namespace sandlot::node
