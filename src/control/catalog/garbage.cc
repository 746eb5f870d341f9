// The members of Catalog that collect garbage.

#include "base/log.h"
#include "control/catalog/catalog.h"

namespace sandlot::control {

Task<Collected> Catalog::collectGarbage(bool all) {
  const Time unusedSince = all ? now() : now() - kKeepUnused;
  Collected collected = co_await collector_.collect(unusedSince);
  collected.files.bytes += co_await builds_.collectGarbage();
  collected.builds = co_await purgeBuilds();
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
      co_await collectGarbage(/*all=*/false);
    } catch (const std::exception& error) {
      log::warning("garbage was not collected: {}", error.what());
    }
  }
  collecting_ = false;
}

}  // namespace sandlot::control
