#pragma once

#include <map>
#include <set>

#include "image/snapshot.h"

namespace sandlot::node {

// A snapshot that has been found intact. Its files stay while a copy of this lives.
struct ReadySnapshot {
  image::Snapshot snapshot;
  // Its devices, and the one memory file that all its VMs map. Empty if it has no memory, or none
  // that this platform can run.
  std::optional<vmm::SavedFiles> files;
  std::shared_ptr<void> pin;
};

// The snapshots of one machine, each a folder named by its id. A rename makes it appear or go.
class SnapshotStore {
 public:
  SnapshotStore(fs::path folder, const image::Library& library, vmm::Platform platform)
      : folder_(std::move(folder)), library_(library), platform_(std::move(platform)) {}

  fs::path pathOf(const std::string& id) const { return folder_ / id; }
  fs::path draftOf(const std::string& id) const { return folder_ / (id + ".draft"); }

  // Code::NotFound if there is none, and Code::FailedPrecondition if it is damaged.
  Task<ReadySnapshot> prepare(std::string id);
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
  };

  std::shared_ptr<Slot> slotOf(const std::string& id);
  static Signature signatureOf(const fs::path& folder);
  // It blocks.
  ReadySnapshot verifyAndFlatten(const std::string& id) const;
  Task<> evictOldest();

  fs::path folder_;
  const image::Library& library_;
  vmm::Platform platform_;
  std::map<std::string, std::shared_ptr<Slot>> slots_;
};

// Adds the blobs that the snapshot in `folder` depends on, if it has one that can be read.
void addBlobsOf(const fs::path& folder, std::set<std::string>& blobs);

}  // namespace sandlot::node
