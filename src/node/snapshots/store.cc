#include "node/snapshots/store.h"

#include <fmt/format.h>

#include "base/defer.h"
#include "image/host_disk.h"
#include "image/library_files.h"
#include "image/snapshot_objects.h"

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

Error explainDamage(const Error& error) {
  if (!image::isUnusable(error)) return error;
  return Error(error.code(), fmt::format("{}; use another snapshot", error.what()))
      .with("reason", "snapshot_damaged");
}

std::vector<fs::path> entriesOf(const fs::path& folder) {
  std::error_code absent;
  return {fs::directory_iterator(folder, absent), {}};
}

}  // namespace

Task<ReadySnapshot> SnapshotStore::prepare(std::string id) {
  co_await cache_.claim(id);
  const auto held = pin(id);
  if (!held) throw gone(id);
  const auto slot = slotOf(id);
  const auto lock = co_await slot->preparing.lock();
  slot->usedAt = Deadline::clock::now();
  if (!slot->ready) co_await downloadIfAbsent(id);
  // It is read through again whenever one of its files has been touched.
  const Signature current = co_await offload([&] { return signatureOf(pathOf(id)); });
  // Its first VM takes patches. A second is the sign of many, which had better share one file.
  const bool wasPatched = slot->ready && slot->ready->files && !slot->ready->files->patches.empty();
  if (!slot->ready || wasPatched || current != slot->verified) {
    slot->ready.reset();
    slot->ready = co_await verifyAndFlatten(id, /*mayPatch=*/!wasPatched);
    slot->verified = co_await offload([&] { return signatureOf(pathOf(id)); });
    if (slot->sharedBytes) co_await measure(id);
  }
  ReadySnapshot ready = *slot->ready;
  ready.pin = held;
  co_return ready;
}

Task<> SnapshotStore::share(std::string id, std::vector<std::string> releaseLayers) {
  if (!cache_.isInUse()) co_return;
  const std::vector<fs::path> noExtras;
  std::optional<Error> failure;
  try {
    const auto held = pin(id);
    const auto snapshot =
        co_await offload([&] { return image::Snapshot::open(pathOf(id)).value(); });
    co_await image::uploadSnapshot(library_, id, snapshot, releaseLayers, noExtras);
    co_await measure(id);
    co_return;
  } catch (const std::exception&) {
    failure = Error::current();
  }
  co_await attempt(remove(id));
  throw Error(failure->code(), fmt::format("no snapshot was taken: {}", failure->what()));
}

std::shared_ptr<void> SnapshotStore::pin(const std::string& id) {
  const auto slot = slotOf(id);
  if (slot->isGoing || !cache_.withdraw(id)) return nullptr;
  ++slot->pins;
  return {slot.get(), [this, slot, id](void*) {
            --slot->pins;
            slot->unpinned.notify();
            slot->idleSince = now();
            offerIfIdle(id);
            spawn(evictOldest());
          }};
}

Task<> SnapshotStore::remove(std::string id) {
  co_await cache_.claim(id);
  const auto slot = slotOf(id);
  slot->isGoing = true;
  while (slot->pins > 0) co_await slot->unpinned.wait();
  co_await removeFolder(id);
}

Task<> SnapshotStore::keepOnly(std::set<std::string> ids) {
  std::map<std::string, std::pair<uint64_t, Time>> copies;
  co_await offload([&] {
    image::makeDurableFolder(folder_);
    for (const fs::path& path : entriesOf(folder_)) {
      if (!ids.contains(path.filename())) {
        removeQuietly(path);
        continue;
      }
      const Time usedAt = image::modifiedAt(path);
      removeQuietly(path / kFlatName);
      if (cache_.isInUse()) copies[path.filename()] = {bytesBeneath(path), usedAt};
    }
  });
  // A snapshot is recorded only once it has been shared.
  for (const auto& [id, copy] : copies) {
    slotOf(id)->sharedBytes = copy.first;
    slotOf(id)->idleSince = copy.second;
    offerIfIdle(id);
  }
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

Task<> SnapshotStore::downloadIfAbsent(std::string id) {
  if (!cache_.isInUse()) co_return;
  const bool isHere = co_await offload([&] { return fs::exists(pathOf(id)); });
  if (isHere) co_return;
  std::optional<Error> failure;
  try {
    co_await image::downloadSnapshot(library_, id, draftOf(id), image::Parts::All);
  } catch (const std::exception&) {
    failure = Error::current();
  }
  co_await offload([&] {
    if (failure) return removeQuietly(draftOf(id));
    syncPath(draftOf(id));
    commitRename(draftOf(id), pathOf(id));
  });
  if (failure) throw explainDamage(*failure);
  co_await measure(id);
}

Task<ReadySnapshot> SnapshotStore::verifyAndFlatten(std::string id, bool mayPatch) {
  try {
    ReadySnapshot ready = co_await offload([&] {
      removeQuietly(pathOf(id) / kFlatName);
      auto snapshot = image::Snapshot::open(pathOf(id));
      if (!snapshot) throw gone(id);
      snapshot->verify();
      return ReadySnapshot{std::move(*snapshot)};
    });
    if (!ready.snapshot.hasMemory() || ready.snapshot.platform() != platform_) co_return ready;
    Cache::Hold foundation(cache_);
    co_await foundation.fetch(ready.snapshot.foundation().blobs());
    const std::string base = ready.snapshot.foundation().memory;
    if (!base.empty()) co_await library_.verify(base);
    ready.files = co_await offload([&] {
      auto patched = mayPatch ? ready.snapshot.asPatches(library_) : std::nullopt;
      return patched ? std::move(*patched) : flatten(ready.snapshot);
    });
    co_return ready;
  } catch (const Error& error) {
    throw explainDamage(error);
  }
}

vmm::SavedFiles SnapshotStore::flatten(const image::Snapshot& snapshot) const {
  vmm::SavedFiles files{image::Snapshot::filesIn(snapshot.folder()).state,
                        snapshot.folder() / kFlatName};
  Defer discard([&] { removeQuietly(files.memory); });
  snapshot.flattenMemory(library_, files.memory);
  makeReadOnlyForAll(files.memory);
  makeReadOnlyForAll(files.state);
  discard.dismiss();
  return files;
}

Task<> SnapshotStore::measure(std::string id) {
  const auto slot = slotOf(id);
  const fs::path flat = pathOf(id) / kFlatName;
  slot->flatBytes = co_await offload([&] { return fs::exists(flat) ? allocatedBytes(flat) : 0; });
  slot->sharedBytes = co_await offload([&] { return bytesBeneath(pathOf(id)); });
}

void SnapshotStore::offerIfIdle(const std::string& id) {
  const auto slot = slotOf(id);
  if (slot->pins > 0 || slot->isGoing || !slot->sharedBytes) return;
  cache_.offer(id, {*slot->sharedBytes, slot->idleSince, [this, id] { return removeFolder(id); }});
}

Task<> SnapshotStore::removeFolder(std::string id) {
  const auto slot = slotOf(id);
  slot->ready.reset();
  slot->sharedBytes.reset();
  co_await offload([&] {
    std::error_code absentOrFull;
    fs::rename(pathOf(id), draftOf(id), absentOrFull);
    // Even a rename may need room. Without its manifest, what is left passes for no snapshot.
    fs::remove(pathOf(id) / "snapshot.json");
    fs::remove_all(pathOf(id));
    fs::remove_all(draftOf(id));
  });
  slots_.erase(id);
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
    if (slot->sharedBytes) *slot->sharedBytes -= std::exchange(slot->flatBytes, 0);
    offerIfIdle(id);
    const auto lock = co_await slot->preparing.lock();
    if (!slot->ready) co_await offload([&] { removeQuietly(pathOf(id) / kFlatName); });
  }
}

void addBlobsOf(const fs::path& folder, std::set<std::string>& blobs) {
  const auto foundation = image::Snapshot::foundationIn(folder);
  if (foundation) blobs.insert({foundation->memory, foundation->modules});
}

}  // namespace sandlot::node
