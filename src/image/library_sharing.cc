// The members of Library that a fleet needs.

#include <algorithm>

#include "base/defer.h"
#include "base/ids.h"
#include "base/log.h"
#include "base/sparse.h"
#include "image/depot.h"
#include "image/library_files.h"
#include "store/depot/bundles.h"
#include "store/depot/files.h"

namespace sandlot::image {
namespace {

constexpr Duration kAgreeAgainAfter = 15s;

std::vector<std::string> digestsOf(const Bundle& bundle) {
  std::vector<std::string> digests;
  for (const auto& [name, digest] : bundle.blobs) digests.push_back(digest);
  return digests;
}

// Puts the digests into the set for as long as the result lives.
auto holdIn(std::multiset<std::string>& held, const std::vector<std::string>& digests) {
  held.insert(digests.begin(), digests.end());
  return Defer([&held, digests] {
    for (const std::string& digest : digests) held.erase(held.find(digest));
  });
}

}  // namespace

Task<Bundle> Library::obtainShared(std::string key, Maker make, json::object labels,
                                   bool isPrivate) {
  const auto isAgreed = [&] { return pins_.contains(key) && pins_.at(key).agreed; };
  const auto willDo = [&] {
    return isAgreed() || (pins_.contains(key) && unagreed_.contains(key));
  };
  if (willDo()) co_return giveOut(key).value();
  const auto mutex = mutexFor(key);
  const auto lock = co_await mutex->lock();
  co_await load();
  if (willDo()) co_return giveOut(key).value();

  // A node may do with its own base snapshot for a while. Releases are made of the rest.
  const bool mayDiffer = labels.contains(kReleaseLabel);
  auto failure = co_await attempt(adopt(key));
  if (failure && !mayDiffer) throw Error(*failure);
  if (isAgreed()) co_return giveOut(key).value();

  std::optional<Bundle> own = giveOut(key);
  if (!own && isPrivate) own = co_await makePrivately(key, make, labels);
  if (!own) own = co_await makeInCache(key, make, labels);
  if (!failure) failure = co_await attempt(offer(key, *own));
  if (failure && !mayDiffer) throw Error(*failure);
  if (failure && unagreed_.insert(key).second) {
    log::warning("{} is this node's alone for now: {}", key, failure->what());
    spawn(agreeLater(key));
  }
  co_return giveOut(key).value_or(*own);
}

// Pins the fleet's bundle, if it has one.
Task<> Library::adopt(std::string key) {
  const auto document = co_await depot_->database().write(
      [&](store::Transaction& transaction) { return store::useBundle(transaction, key); });
  if (!document) co_return;
  const Bundle bundle = bundleFromJson(*document);
  if (!pins_.contains(key) || pins_.at(key).bundle.blobs != bundle.blobs) {
    const std::vector<std::string> digests = digestsOf(bundle);
    const auto held = holdIn(busy_, digests);
    co_await fetch(digests);
    co_await pin(key, bundle, fs::path());
  }
  pins_.at(key).agreed = true;
}

Task<> Library::offer(std::string key, Bundle bundle) {
  const std::vector<std::string> digests = digestsOf(bundle);
  const auto held = holdIn(busy_, digests);
  const store::SharedBundle record{
      key, newId("bnd_"), getOptional<std::string>(bundle.labels, kReleaseLabel).value_or(""),
      bundleToJson(bundle)};
  co_await secure(record.id, digests);
  const bool isFirst = co_await depot_->database().write([&](store::Transaction& transaction) {
    if (!store::addBundle(transaction, record)) return false;
    store::settleFiles(transaction, record.id, digests);
    return true;
  });
  co_await adopt(key);
  if (!isFirst) co_await attempt(depot_->drop(record.id));
}

Task<> Library::agreeLater(std::string key) {
  const auto isOpen = [&] { return pins_.contains(key) && !pins_.at(key).agreed; };
  while (isOpen()) {
    co_await sleepFor(kAgreeAgainAfter);
    const auto mutex = mutexFor(key);
    const auto lock = co_await mutex->lock();
    if (!isOpen()) break;
    const auto failure = co_await attempt(adopt(key));
    if (!failure && isOpen()) co_await attempt(offer(key, pins_.at(key).bundle));
  }
  unagreed_.erase(key);
}

// Tells the fleet that the bundles here are still in use.
Task<> Library::renewShared() {
  std::vector<std::string> keys;
  for (const auto& [key, pin] : pins_) {
    if (pin.agreed) keys.push_back(key);
  }
  const auto gone = co_await depot_->database().write([&](store::Transaction& transaction) {
    std::set<std::string> unknown;
    for (const std::string& key : keys) {
      if (!store::useBundle(transaction, key)) unknown.insert(key);
    }
    return unknown;
  });
  for (auto& [key, pin] : pins_) {
    if (gone.contains(key) && pin.bundle.labels.contains(kReleaseLabel)) pin.agreed = false;
  }
}

Task<> Library::fetch(std::vector<std::string> digests) {
  if (depot_ == nullptr) co_return;
  co_await load();
  const auto held = holdIn(busy_, digests);
  std::vector<Task<>> downloads;
  for (const std::string& digest : digests) {
    if (!has(digest)) downloads.push_back(download(digest));
  }
  const bool grows = !downloads.empty();
  if (grows) co_await allOf(std::move(downloads));
  for (const std::string& digest : digests) local_[digest] = {now(), Deadline::clock::now()};
  if (grows) grown_();
}

Task<> Library::download(std::string digest) {
  const auto mutex = mutexFor(digest);
  const auto turn = co_await mutex->lock();
  if (has(digest)) co_return;
  const fs::path draft = dataDir_ / "drafts" / digest;
  const bool wasCached = co_await offload([&] {
    makePrivateFolder(draft.parent_path());
    removeQuietly(draft);
    return takeFromCache(cacheDir_, digest, draft);
  });
  if (!wasCached) {
    co_await depot_->get(digest, draft);
    co_await offload([&] {
      if (digestFile(draft) == digest) return;
      removeQuietly(draft);
      throw Error(Code::FailedPrecondition,
                  "the object store's file " + digest + " has other content than its name says");
    });
  }
  const auto lock = co_await pinning_.lock();
  co_await offload([&] { commitBlob(draft, blob(digest)); });
  local_[digest].at = now();
}

Task<> Library::secure(std::string owner, std::vector<std::string> digests) {
  if (depot_ == nullptr) co_return;
  const auto held = holdIn(busy_, digests);
  Depot::Files files;
  for (const std::string& digest : digests) files[digest] = blob(digest);
  co_await depot_->put(owner, std::move(files));
}

Task<std::vector<Library::Spare>> Library::spares(std::set<std::string> needed) {
  std::vector<Spare> found;
  if (depot_ == nullptr) co_return found;
  co_await load();
  for (const auto& [key, pin] : pins_) {
    if (!key.starts_with("kernel-") && !key.starts_with("initramfs-")) continue;
    for (const auto& [name, digest] : pin.bundle.blobs) needed.insert(digest);
  }
  std::set<std::string> idle;
  for (const auto& [digest, use] : local_) {
    if (!needed.contains(digest) && !busy_.contains(digest)) idle.insert(digest);
  }
  // As they were when `needed` was true.
  const std::map<std::string, Use> uses = local_;
  const std::set<std::string> stored = co_await depot_->stored(idle);
  co_await offload([&] {
    for (const std::string& digest : stored) {
      if (!fs::exists(blob(digest))) continue;
      found.push_back({digest, allocatedBytes(blob(digest)), uses.at(digest).at});
    }
  });
  std::ranges::sort(found, {}, &Spare::usedAt);
  co_return found;
}

Task<bool> Library::evict(Spare spare) {
  const auto lock = co_await pinning_.lock();
  const auto use = local_.find(spare.digest);
  if (use == local_.end() || use->second.at != spare.usedAt || busy_.contains(spare.digest)) {
    co_return false;
  }
  local_.erase(use);
  std::vector<fs::path> files;
  std::erase_if(pins_, [&](const auto& entry) {
    const bool hasIt = std::ranges::count(digestsOf(entry.second.bundle), spare.digest) > 0;
    if (hasIt) files.push_back(manifest(entry.first));
    return hasIt;
  });
  files.push_back(blob(spare.digest));
  co_await offload([&] { std::ranges::for_each(files, removeQuietly); });
  co_return true;
}

}  // namespace sandlot::image
