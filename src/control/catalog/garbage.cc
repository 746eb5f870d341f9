// The members of Catalog that collect garbage.

#include <algorithm>

#include "base/log.h"
#include "control/catalog/catalog.h"

namespace sandlot::control {

Task<Collected> Catalog::collectGarbage(bool all) {
  co_await tellOthers(all ? News::CollectAll : News::Garbage);
  co_return co_await collect(all, SweepEffort::Thorough);
}

Task<Collected> Catalog::collect(bool all, SweepEffort effort) {
  const Time unusedSince = all ? now() : now() - kKeepUnused;
  Collected collected = co_await collector_.collect(unusedSince, builds_.cacheBytes());
  collected.files.bytes += co_await builds_.collectGarbage();
  collected.builds = co_await purgeBuilds();
  if (depot_ != nullptr) {
    if (collected.releases > 0) effort = std::max(effort, SweepEffort::Prompt);
    const image::Library::Swept swept = co_await sweepObjects(*depot_, effort);
    collected.files.add(swept);
  }
  if (collected.files.bytes > 0) {
    log::info("collected {} releases and {} MiB of unused files", collected.releases,
              collected.files.bytes >> 20);
  }
  co_return collected;
}

// The log goes first, since only the record says that there is one.
Task<size_t> Catalog::purgeBuilds() {
  auto ids = co_await database_.read([](store::Transaction& transaction) {
    return store::buildsUnchangedSince(transaction, now() - kKeepUnused);
  });
  std::erase_if(ids, [&](const std::string& id) { return live_.contains(id); });
  for (const std::string& id : ids) co_await builds_.forget(id);
  co_await database_.write(
      [&](store::Transaction& transaction) {
        for (const std::string& id : ids) store::deleteBuild(transaction, id);
      },
      Durability::Crash, store::Need::Essential);
  co_return ids.size();
}

void Catalog::collectSoon() {
  collectionWanted_ = true;
  if (!std::exchange(collecting_, true)) spawn(collectInBackground());
}

Task<> Catalog::collectInBackground() {
  while (std::exchange(collectionWanted_, false)) {
    try {
      co_await collect(std::exchange(collectAll_, false), SweepEffort::Routine);
    } catch (const std::exception& error) {
      log::warning("garbage was not collected: {}", error.what());
    }
  }
  collecting_ = false;
}

}  // namespace sandlot::control
