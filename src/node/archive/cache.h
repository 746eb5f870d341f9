#pragma once

#include <map>
#include <set>

#include "image/library.h"

namespace sandlot::node {

// One limit over all that a node could download again and does not need now: stowed sandboxes,
// snapshots and blobs. The least recently used goes first. Without a depot it does nothing.
class Cache {
 public:
  struct Item {
    uint64_t bytes = 0;
    Time usedAt;
    std::function<Task<>()> evict;
  };

  // Keeps blobs from being evicted, for as long as it lives.
  class Hold {
   public:
    explicit Hold(Cache& cache) : cache_(cache) {}
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() { clear(); }

    void add(const std::vector<std::string>& blobs);
    // Adds them, and downloads those that are not here.
    Task<> fetch(std::vector<std::string> blobs);
    void clear();

   private:
    Cache& cache_;
    std::set<std::string> blobs_;
  };

  Cache(image::Library& library, uint64_t limitBytes) : library_(library), limit_(limitBytes) {}

  bool isInUse() const { return library_.depot() != nullptr; }

  // The files of a sandbox or a snapshot may be evicted from now on.
  void offer(const std::string& id, Item item);
  // Takes the offer back. False if that is too late, and they are being evicted.
  bool withdraw(const std::string& id);
  // The same, but it waits for the eviction to end.
  Task<> claim(std::string id);

  std::set<std::string> heldBlobs() const;
  // The depot or the library may have blobs that it did not have before.
  void noteNewBlobs();
  // Returns once nothing more is to be evicted.
  Task<> settle();

 private:
  struct BlobUse {
    size_t holds = 0;
    Time releasedAt;
  };

  void trimSoon();
  Task<> keepTrimming();
  Task<> trim();
  Task<> evictItem(std::string id);
  bool isHeld(const std::string& blob) const;
  uint64_t idleBytes() const;

  image::Library& library_;
  uint64_t limit_;
  std::map<std::string, Item> items_;
  uint64_t itemBytes_ = 0;
  std::map<std::string, BlobUse> uses_;
  // As last listed, which takes the database and so is not done for each change.
  std::vector<image::Library::Spare> spares_;
  bool sparesAreStale_ = true;
  std::string evicting_;
  bool isTrimDue_ = false;
  bool isTrimming_ = false;
  Signal progressed_;
};

// The space that the files beneath it take. It blocks.
uint64_t bytesBeneath(const fs::path& folder);

}  // namespace sandlot::node
