#include "node/archive/cache.h"

#include <algorithm>
#include <variant>

#include "base/log.h"
#include "base/sparse.h"

namespace sandlot::node {

void Cache::Hold::add(const std::vector<std::string>& blobs) {
  if (!cache_.isInUse()) return;
  for (const std::string& blob : blobs) {
    if (!blobs_.insert(blob).second) continue;
    const auto [use, isNew] = cache_.uses_.try_emplace(blob);
    ++use->second.holds;
    // One that was made here may have reached the depot since it was last asked.
    if (isNew) cache_.sparesAreStale_ = true;
  }
}

Task<> Cache::Hold::fetch(std::vector<std::string> blobs) {
  if (!cache_.isInUse()) co_return;
  add(blobs);
  co_await cache_.library_.fetch(blobs);
}

void Cache::Hold::clear() {
  for (const std::string& blob : std::exchange(blobs_, {})) {
    BlobUse& use = cache_.uses_.at(blob);
    use.releasedAt = now();
    if (--use.holds == 0) cache_.trimSoon();
  }
}

void Cache::offer(const std::string& id, Item item) {
  withdraw(id);
  itemBytes_ += item.bytes;
  items_[id] = std::move(item);
  trimSoon();
}

bool Cache::withdraw(const std::string& id) {
  if (const auto entry = items_.extract(id)) itemBytes_ -= entry.mapped().bytes;
  return evicting_ != id;
}

Task<> Cache::claim(std::string id) {
  while (!withdraw(id)) co_await progressed_.wait();
}

std::set<std::string> Cache::heldBlobs() const {
  std::set<std::string> held;
  for (const auto& [blob, use] : uses_) {
    if (use.holds > 0) held.insert(blob);
  }
  return held;
}

void Cache::noteNewBlobs() {
  sparesAreStale_ = true;
  trimSoon();
}

Task<> Cache::settle() {
  while (isTrimming_) co_await progressed_.wait();
}

void Cache::trimSoon() {
  if (!isInUse()) return;
  isTrimDue_ = true;
  if (!std::exchange(isTrimming_, true)) spawn(keepTrimming());
}

Task<> Cache::keepTrimming() {
  // Whoever has just let go of a blob may be handing it on.
  co_await sleepFor(Duration(0));
  while (std::exchange(isTrimDue_, false)) {
    const auto failure = co_await attempt(trim());
    if (failure) log::warning("the cache was not trimmed: {}", failure->what());
  }
  isTrimming_ = false;
  progressed_.notify();
}

Task<> Cache::trim() {
  if (!sparesAreStale_ && idleBytes() <= limit_) co_return;
  sparesAreStale_ = false;
  try {
    const std::set<std::string> none;
    spares_ = co_await library_.spares(none);
  } catch (const Error& error) {
    log::warning("no blob can be evicted for now: {}", error.what());
    spares_.clear();
    sparesAreStale_ = true;
  }
  if (idleBytes() <= limit_) co_return;

  std::multimap<Time, std::variant<std::string, image::Library::Spare>> oldestFirst;
  for (const auto& [id, item] : items_) oldestFirst.emplace(item.usedAt, id);
  for (const auto& spare : spares_) {
    const auto use = uses_.find(spare.digest);
    const Time releasedAt = use != uses_.end() ? use->second.releasedAt : Time();
    oldestFirst.emplace(std::max(spare.usedAt, releasedAt), spare);
  }
  for (const auto& [usedAt, victim] : oldestFirst) {
    if (idleBytes() <= limit_) break;
    if (const auto* id = std::get_if<std::string>(&victim)) {
      const auto item = items_.find(*id);
      if (item != items_.end() && item->second.usedAt == usedAt) co_await evictItem(*id);
      continue;
    }
    const auto& spare = std::get<image::Library::Spare>(victim);
    if (isHeld(spare.digest)) continue;
    const bool isGone = co_await library_.evict(spare);
    if (!isGone) continue;
    log::debug("evicted the blob {} from the cache", spare.digest);
    std::erase_if(spares_, [&](const auto& other) { return other.digest == spare.digest; });
    if (!isHeld(spare.digest)) uses_.erase(spare.digest);
  }
}

Task<> Cache::evictItem(std::string id) {
  const Item item = items_.at(id);
  withdraw(id);
  evicting_ = id;
  const auto failure = co_await attempt(item.evict());
  if (failure) log::warning("{} was not evicted from the cache: {}", id, failure->what());
  if (!failure) log::info("evicted {} from the cache", id);
  evicting_.clear();
  progressed_.notify();
}

bool Cache::isHeld(const std::string& blob) const {
  const auto use = uses_.find(blob);
  return use != uses_.end() && use->second.holds > 0;
}

uint64_t Cache::idleBytes() const {
  uint64_t total = itemBytes_;
  for (const auto& spare : spares_) total += isHeld(spare.digest) ? 0 : spare.bytes;
  return total;
}

uint64_t bytesBeneath(const fs::path& folder) {
  uint64_t total = 0;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) total += allocatedBytes(entry);
  }
  return total;
}

}  // namespace sandlot::node
