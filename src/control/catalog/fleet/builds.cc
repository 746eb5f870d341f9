// The members of Catalog that a fleet needs.

#include "base/log.h"
#include "control/catalog/catalog.h"
#include "store/nodes.h"

namespace sandlot::control {
namespace {

constexpr std::string_view kCatalogChannel = "catalog";
constexpr Duration kHandOverAgainAfter = 5s;

}  // namespace

Task<> Catalog::joinFleet(std::string nodeId) {
  nodeId_ = std::move(nodeId);
  builds_.joinFleet(*depot_);
  database_.listen(std::string(kCatalogChannel), [this](const std::string& payload) {
    const auto is = [&](News news) { return payload.starts_with(kNewsNames[news]); };
    if (payload.empty() || is(News::BuildEnded)) spawn(stopEndedBuilds());
    if (payload.ends_with(nodeId_)) return;
    if (is(News::CollectAll)) collectAll_ = true;
    if (is(News::CollectAll) || is(News::Garbage)) collectSoon();
  });
  const auto left = co_await database_.write([&](store::Transaction& transaction) {
    auto records = store::buildsOfNode(transaction, nodeId_);
    for (store::Build& record : records) {
      if (record.ended()) continue;
      record.end(store::BuildState::Failed, kServerStopped);
      store::saveBuild(transaction, record);
    }
    return records;
  });
  for (const store::Build& record : left) spawn(handOver(record));
}

void Catalog::tellOthers(store::Transaction& transaction, News news) const {
  if (nodeId_.empty()) return;
  transaction.announce(kCatalogChannel, std::string(kNewsNames[news]) + " " + nodeId_);
}

Task<> Catalog::tellOthers(News news) {
  if (nodeId_.empty()) co_return;
  co_await database_.write([&](store::Transaction& transaction) { tellOthers(transaction, news); });
}

bool Catalog::runsElsewhere(const store::Build& record) const {
  return record.state == store::BuildState::Building && !record.nodeId.empty() &&
         record.nodeId != nodeId_;
}

// Its node hears of it and stops the build, and can no longer publish it.
Task<store::Build> Catalog::endFromAfar(store::Build record, store::BuildState state,
                                        std::string error) {
  co_return co_await database_.write([&](store::Transaction& transaction) {
    store::Build stored = store::findBuild(transaction, record.id).value_or(record);
    if (stored.ended()) return stored;
    stored.end(state, error);
    store::saveBuild(transaction, stored);
    tellOthers(transaction, News::BuildEnded);
    return stored;
  });
}

Task<store::Build> Catalog::failIfLost(store::Build record) {
  const auto node = co_await database_.read(
      [&](store::Transaction& transaction) { return store::findNode(transaction, record.nodeId); });
  if (node && !node->isLost) co_return record;
  co_return co_await endFromAfar(record, store::BuildState::Failed,
                                 "the node that ran the build was lost; start it again");
}

Task<> Catalog::stopEndedBuilds() {
  if (live_.empty()) co_return;
  const auto records = co_await database_.read(
      [&](store::Transaction& transaction) { return store::buildsOfNode(transaction, nodeId_); });
  for (const store::Build& record : records) {
    if (record.ended()) co_await builds_.cancel(record.id);
  }
}

// Until its log and its end are where all nodes can read them, an ended build stays this node's.
Task<> Catalog::handOver(store::Build record) {
  record.nodeId.clear();
  for (bool hasWarned = false;; hasWarned = true) {
    auto failure = co_await attempt(builds_.shareLog(record.id));
    if (!failure) failure = co_await attempt(saveEnd(record));
    if (!failure) break;
    if (!hasWarned) log::warning("{} stays on this node for now: {}", record.id, failure->what());
    co_await sleepFor(kHandOverAgainAfter);
  }
  live_.erase(record.id);
}

}  // namespace sandlot::control
