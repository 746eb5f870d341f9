#pragma once

#include <map>
#include <set>

#include "image/snapshot.h"
#include "node/archive/cache.h"

namespace sandlot::node {

// A snapshot that has been found intact. Its files stay while a copy of this lives.
struct ReadySnapshot {
  image::Snapshot snapshot;
  // Its devices and its memory. Empty if it has no memory, or none that this platform can run.
  std::optional<vmm::SavedFiles> files;
  std::shared_ptr<void> pin;
};

// The snapshots of one machine, each a folder named by its id. A rename makes it appear or go.
// In a fleet they are copies of those in the object store, but for a fork's.
class SnapshotStore {
 public:
  SnapshotStore(fs::path folder, image::Library& library, Cache& cache, vmm::Platform platform)
      : folder_(std::move(folder)),
        library_(library),
        cache_(cache),
        platform_(std::move(platform)) {}

  fs::path pathOf(const std::string& id) const { return folder_ / id; }
  fs::path draftOf(const std::string& id) const { return folder_ / (id + ".draft"); }

  // Code::NotFound if there is none, and Code::FailedPrecondition if it is damaged.
  Task<ReadySnapshot> prepare(std::string id);
  // In a fleet, returns once a new one is safe in the object store. After a failure it is gone.
  Task<> share(std::string id, std::vector<std::string> releaseLayers);
  // Keeps it from being removed, if it exists. Null if that has begun.
  std::shared_ptr<void> pin(const std::string& id);
  // Waits for those who are starting from it. VMs that run need nothing of it.
  Task<> remove(std::string id);
  // Removes everything else, and what a crash has left. For the server's start.
  Task<> keepOnly(std::set<std::string> ids);

  // What its snapshots depend on. It blocks.
  std::set<std::string> blobsInUse() const;

 private:
  // The sizes and times of a folder's files.
  using Signature = std::map<fs::path, std::pair<uintmax_t, fs::file_time_type>>;

  struct Slot {
    Mutex preparing;
    size_t pins = 0;
    Signal unpinned;
    bool isGoing = false;
    // Set while it has a flattened memory, or needs none.
    std::optional<ReadySnapshot> ready;
    Signature verified;
    Deadline usedAt;
    // Its size here, while the object store has it too.
    std::optional<uint64_t> sharedBytes;
    uint64_t flatBytes = 0;  // The part of that which is its flattened memory.
    Time idleSince;
  };

  std::shared_ptr<Slot> slotOf(const std::string& id);
  static Signature signatureOf(const fs::path& folder);
  Task<> downloadIfAbsent(std::string id);
  Task<ReadySnapshot> verifyAndFlatten(std::string id, bool mayPatch);
  // It blocks.
  vmm::SavedFiles flatten(const image::Snapshot& snapshot) const;
  Task<> measure(std::string id);
  void offerIfIdle(const std::string& id);
  Task<> removeFolder(std::string id);
  Task<> evictOldest();

  fs::path folder_;
  image::Library& library_;
  Cache& cache_;
  vmm::Platform platform_;
  std::map<std::string, std::shared_ptr<Slot>> slots_;
};

// Adds the blobs that the snapshot in `folder` depends on, if it has one that can be read.
void addBlobsOf(const fs::path& folder, std::set<std::string>& blobs);

}  // namespace sandlot::node
