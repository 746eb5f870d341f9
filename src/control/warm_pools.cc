#include "control/warm_pools.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/defer.h"
#include "base/log.h"
#include "base/text.h"
#include "control/fleet/fleet.h"
#include "control/pools/shares.h"
#include "control/templates.h"
#include "store/warm_pools.h"

namespace sandlot::control {
namespace {

constexpr const char* kPoolsChannel = "pools";
constexpr Duration kPoolsRetry = 2s;

vmm::Shape shapeOf(const store::WarmPool& pool, const vmm::Shape& own) {
  return {pool.vcpus.value_or(own.vcpus), pool.memoryMib.value_or(own.memoryMib),
          pool.diskMib.value_or(own.diskMib)};
}

// The id follows from what the pool is of, so a configured pool has the same one at each start.
store::WarmPool identified(store::WarmPool pool) {
  const size_t colon = pool.templateName.find(':');
  const std::string tag = colon == std::string::npos ? "" : pool.templateName.substr(colon);
  pool.templateName = canonicalTemplateName(pool.templateName);
  if (isBuiltInTemplate(pool.templateName)) pool.organizationId.clear();
  if (tag != ":latest" && tag != ":default") pool.templateName += tag;
  const json::array subject{pool.organizationId, pool.templateName,      pool.digest,
                            orNull(pool.vcpus),  orNull(pool.memoryMib), orNull(pool.diskMib)};
  pool.id = "pool_" + toHex(sha256(json::serialize(subject))).substr(0, 16);
  return pool;
}

std::string subjectOf(const store::WarmPool& pool, const vmm::Shape& shape) {
  return json::serialize(json::array{pool.organizationId, pool.templateName, pool.digest,
                                     shape.vcpus, shape.memoryMib, shape.diskMib});
}

WarmPoolView viewOfStored(const store::WarmPool& pool) {
  for (const auto& [prefix, source] :
       {std::pair(store::kKubernetesPools, PoolSource::Kubernetes),
        std::pair(store::kConfiguredPools, PoolSource::Configuration)}) {
    if (pool.id.starts_with(prefix))
      return {identified(pool), source, pool.id.substr(prefix.size())};
  }
  return {pool, PoolSource::Api, pool.id};
}

void refuseIfFromKubernetes(const WarmPoolView& view) {
  if (view.source != PoolSource::Kubernetes) return;
  throw Error(Code::Conflict,
              fmt::format("a WarmPool resource sets the pool {}; change or delete it in Kubernetes",
                          view.pool.id));
}

}  // namespace

std::optional<node::PoolTarget> WarmPools::Entry::target() const {
  const store::WarmPool& pool = view.pool;
  if (!pool.enabled || !release) return std::nullopt;
  return node::PoolTarget{pool.id,
                          *release,
                          view.shape,
                          static_cast<size_t>(pool.least),
                          static_cast<size_t>(pool.most),
                          static_cast<size_t>(pool.refillPerTick),
                          static_cast<size_t>(pool.mostWarming)};
}

WarmPools::WarmPools(store::Database& database, node::Node& node, Templates& templates)
    : database_(database), node_(node), templates_(templates) {
  templates_.onChanged([this](const std::string&, const std::string& name) {
    const auto isOfIt = [&](const Entry& entry) {
      return name.empty() || canonicalTemplateName(entry.view.pool.templateName) == name;
    };
    if (std::ranges::none_of(entries_, isOfIt)) return;
    fleet_ != nullptr ? markStale() : spawn(refreshInTurn());
  });
}

void WarmPools::joinFleet(Fleet& fleet, std::string nodeId, bool isGateway) {
  fleet_ = &fleet;
  nodeId_ = std::move(nodeId);
  mustStoreConfigured_ = isGateway;
  database_.listen(kPoolsChannel, [this](const std::string&) { markStale(); });
  fleet.onChanged([this] {
    nodesChanged_ = true;
    heard_.notify();
  });
}

Task<> WarmPools::start(std::vector<store::WarmPool> configured, std::string organizationId) {
  for (store::WarmPool& pool : configured) {
    pool.organizationId = organizationId;
    pool = identified(pool);
    configured_[pool.id] = pool;
  }
  if (fleet_ == nullptr) co_return co_await refreshInTurn();
  // A failure is met again, and logged, by follow().
  co_await attempt(catchUp());
  spawn(follow());
}

Task<std::vector<WarmPoolView>> WarmPools::list() {
  const auto reporting = co_await nodes();
  std::vector<WarmPoolView> all;
  for (const auto& [id, entry] : inForce()) all.push_back(withStatus(*entry, reporting.get()));
  co_return all;
}

Task<WarmPoolView> WarmPools::put(store::WarmPool pool) {
  pool = identified(pool);
  const image::Release release = co_await releaseOf(pool);
  if (!pool.digest.empty()) pool.digest = release.digest;
  pool = identified(pool);
  const auto lock = co_await changing_.lock();
  if (fleet_ != nullptr) co_await refresh();
  const auto existing = inForce();
  const std::string subject = subjectOf(pool, shapeOf(pool, release.shape));
  for (const auto& [id, entry] : existing) {
    if (subjectOf(entry->view.pool, entry->view.shape) == subject) pool.id = id;
  }
  if (existing.contains(pool.id)) {
    refuseIfFromKubernetes(existing.at(pool.id)->view);
  } else if (existing.size() >= kMaxPools) {
    throw Error(Code::FailedPrecondition,
                fmt::format("a server has at most {} pools; change one that it has", kMaxPools));
  }
  co_return co_await save(pool);
}

Task<WarmPoolView> WarmPools::disable(std::string id) {
  const auto lock = co_await changing_.lock();
  if (fleet_ != nullptr) co_await refresh();
  const auto existing = inForce();
  if (!existing.contains(id)) {
    throw Error(Code::NotFound,
                fmt::format("there is no pool {}; `sandlot admin pool ls` lists them", quote(id)));
  }
  refuseIfFromKubernetes(existing.at(id)->view);
  store::WarmPool pool = existing.at(id)->view.pool;
  pool.enabled = false;
  co_return co_await save(pool);
}

Task<> WarmPools::declareFromKubernetes(std::vector<store::WarmPool> pools) {
  co_await declare(store::kKubernetesPools, std::move(pools));
  co_await refreshInTurn();
}

std::set<std::string> WarmPools::digests() const {
  std::set<std::string> digests;
  for (const auto& [id, entry] : inForce()) {
    if (entry->view.pool.enabled && entry->release) digests.insert(entry->release->digest);
  }
  return digests;
}

Task<WarmPoolView> WarmPools::save(store::WarmPool pool) {
  co_await database_.write([&](store::Transaction& transaction) {
    store::saveWarmPool(transaction, pool);
    transaction.announce(kPoolsChannel, pool.id);
  });
  co_await refresh();
  const auto reporting = co_await nodes();
  const auto saved = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.view.source == PoolSource::Api && entry.view.key == pool.id;
  });
  co_return withStatus(*saved, reporting.get());
}

Task<> WarmPools::declare(std::string_view prefix, std::vector<store::WarmPool> pools) {
  co_await database_.write([&](store::Transaction& transaction) {
    store::replaceDeclaredPools(transaction, prefix, pools);
    transaction.announce(kPoolsChannel, prefix);
  });
}

void WarmPools::markStale() {
  isStale_ = true;
  heard_.notify();
}

Task<> WarmPools::follow() {
  std::string lastProblem;
  while (true) {
    while (!isStale_ && !nodesChanged_) {
      const bool heard = co_await heard_.wait(mustRetry_ ? after(kPoolsRetry) : kNever);
      isStale_ = isStale_ || !heard;
    }
    const auto failure = co_await attempt(catchUp());
    const std::string problem = failure ? failure->what() : "";
    if (failure && problem != lastProblem) log::warning("the pools stay as they are: {}", problem);
    lastProblem = problem;
  }
}

Task<> WarmPools::catchUp() {
  const auto lock = co_await changing_.lock();
  const bool mustRefresh = isStale_ || mustRetry_;
  isStale_ = nodesChanged_ = mustRetry_ = false;
  Defer retry([this] { mustRetry_ = true; });
  if (mustStoreConfigured_) {
    std::vector<store::WarmPool> pools;
    for (const auto& [id, pool] : configured_) pools.push_back(pool);
    co_await declare(store::kConfiguredPools, pools);
    mustStoreConfigured_ = false;
  }
  Task<> work = mustRefresh ? refresh() : setTargets();
  co_await std::move(work);
  retry.dismiss();
}

Task<> WarmPools::refreshInTurn() {
  const auto lock = co_await changing_.lock();
  co_await refresh();
}

Task<> WarmPools::refresh() {
  const Templates::Hold hold = templates_.hold();
  co_await load();
  for (Entry& entry : entries_) co_await resolve(entry);
  co_await setTargets();
}

Task<> WarmPools::load() {
  const auto stored = co_await database_.read(
      [](store::Transaction& transaction) { return store::warmPools(transaction); });
  std::vector<Entry> loaded;
  for (const store::WarmPool& pool : stored) loaded.push_back({viewOfStored(pool)});
  if (fleet_ == nullptr) {
    for (const auto& [id, pool] : configured_) {
      loaded.push_back({{pool, PoolSource::Configuration, id}});
    }
  }
  std::ranges::sort(loaded, {},
                    [](const Entry& entry) { return std::tie(entry.view.source, entry.view.key); });
  // Until they are resolved again, listings and garbage collection go by what was known.
  std::map<std::string, const Entry*> known;
  for (const Entry& entry : entries_) known.emplace(entry.view.pool.id, &entry);
  for (Entry& entry : loaded) {
    const auto earlier = known.find(entry.view.pool.id);
    if (earlier == known.end()) continue;
    entry.release = earlier->second->release;
    entry.view.shape = earlier->second->view.shape;
    entry.view.status = earlier->second->view.status;
  }
  entries_ = std::move(loaded);
}

Task<> WarmPools::resolve(Entry& entry) {
  WarmPoolView& view = entry.view;
  try {
    entry.release = co_await releaseOf(view.pool);
    view.shape = shapeOf(view.pool, entry.release->shape);
    view.status.problem.clear();
  } catch (const Error& error) {
    if (fleet_ != nullptr && error.code() == Code::ServiceUnavailable) {
      // An outage must not empty a pool that is full.
      mustRetry_ = true;
      heard_.notify();
      if (entry.release) co_return;
    }
    if (view.pool.enabled && view.status.problem != error.what()) {
      log::warning("the pool of {} stays empty: {}", view.pool.templateName, error.what());
    }
    entry.release.reset();
    view.status.problem = error.what();
  }
}

Task<> WarmPools::setTargets() {
  if (fleet_ != nullptr && nodeId_.empty()) co_return;
  const auto sharing = co_await nodes();
  std::vector<node::PoolTarget> targets;
  for (const auto& [id, entry] : inForce()) {
    const auto whole = entry->target();
    if (whole) targets.push_back(sharing ? shareOf(*whole, *sharing, nodeId_) : *whole);
  }
  node_.pools().setTargets(std::move(targets));
}

Task<image::Release> WarmPools::releaseOf(store::WarmPool pool) {
  const std::string pinned = canonicalTemplateName(pool.templateName) + "@" + pool.digest;
  return templates_.resolve(pool.organizationId, pool.digest.empty() ? pool.templateName : pinned);
}

// By id. Kubernetes also overrides a pool that spells the same shape in another way; the API sees
// to that in put().
std::map<std::string, const WarmPools::Entry*> WarmPools::inForce() const {
  std::map<std::string, const Entry*> found;
  std::set<std::string> declared;
  for (const Entry& entry : entries_) {
    const std::string subject = subjectOf(entry.view.pool, entry.view.shape);
    if (declared.contains(subject)) continue;
    found.emplace(entry.view.pool.id, &entry);
    if (entry.view.source == PoolSource::Kubernetes && entry.release) declared.insert(subject);
  }
  return found;
}

// Null if the server is a standalone one.
Task<std::shared_ptr<const std::vector<store::Node>>> WarmPools::nodes() {
  if (fleet_ == nullptr) co_return nullptr;
  co_return co_await fleet_->nodes();
}

WarmPoolView WarmPools::withStatus(const Entry& entry,
                                   const std::vector<store::Node>* nodes) const {
  WarmPoolView view = entry.view;
  if (const auto whole = entry.target()) {
    view.status = nodes != nullptr ? statusOf(*whole, *nodes) : node_.pools().status(whole->id);
  }
  return view;
}

}  // namespace sandlot::control
