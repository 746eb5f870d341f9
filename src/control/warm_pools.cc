#include "control/warm_pools.h"

#include "base/crypto.h"
#include "base/log.h"
#include "base/text.h"
#include "control/templates.h"
#include "store/warm_pools.h"

namespace sandlot::control {
namespace {

constexpr size_t kMaxPools = 1000;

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

bool isSameSubject(const WarmPoolView& view, const store::WarmPool& pool, const vmm::Shape& shape) {
  return view.pool.organizationId == pool.organizationId &&
         view.pool.templateName == pool.templateName && view.pool.digest == pool.digest &&
         view.shape == shape;
}

}  // namespace

WarmPools::WarmPools(store::Database& database, node::Node& node, Templates& templates)
    : database_(database), node_(node), templates_(templates) {
  templates_.onChanged([this](const std::string&, const std::string& name) {
    const auto isOfIt = [&](const auto& entry) {
      return canonicalTemplateName(entry.second.pool.templateName) == name;
    };
    if (std::ranges::any_of(views_, isOfIt)) spawn(refreshInTurn());
  });
}

Task<> WarmPools::start(std::vector<store::WarmPool> configured, std::string organizationId) {
  const auto lock = co_await changing_.lock();
  for (store::WarmPool& pool : configured) {
    pool.organizationId = organizationId;
    pool = identified(pool);
    views_[pool.id] = {.pool = pool, .isConfigured = true};
  }
  const auto stored = co_await database_.read(
      [](store::Transaction& transaction) { return store::warmPools(transaction); });
  for (const store::WarmPool& pool : stored) views_[pool.id] = {.pool = pool};
  co_await refresh();
}

Task<std::vector<WarmPoolView>> WarmPools::list() {
  std::vector<WarmPoolView> all;
  for (const auto& [id, view] : views_) all.push_back(withStatus(view));
  co_return all;
}

Task<WarmPoolView> WarmPools::put(store::WarmPool pool) {
  pool = identified(pool);
  const image::Release release = co_await releaseOf(pool);
  if (!pool.digest.empty()) pool.digest = release.digest;
  pool = identified(pool);
  const auto lock = co_await changing_.lock();
  for (const auto& [id, view] : views_) {
    if (isSameSubject(view, pool, shapeOf(pool, release.shape))) pool.id = id;
  }
  if (!views_.contains(pool.id) && views_.size() >= kMaxPools) {
    throw Error(Code::FailedPrecondition,
                fmt::format("a server has at most {} pools; change one that it has", kMaxPools));
  }
  co_return co_await save(pool);
}

Task<WarmPoolView> WarmPools::disable(std::string id) {
  const auto lock = co_await changing_.lock();
  const auto found = views_.find(id);
  if (found == views_.end()) {
    throw Error(Code::NotFound,
                fmt::format("there is no pool {}; `sandlot admin pool ls` lists them", quote(id)));
  }
  store::WarmPool pool = found->second.pool;
  pool.enabled = false;
  co_return co_await save(pool);
}

std::set<std::string> WarmPools::digests() const { return digests_; }

Task<WarmPoolView> WarmPools::save(store::WarmPool pool) {
  co_await database_.write(
      [&](store::Transaction& transaction) { store::saveWarmPool(transaction, pool); });
  views_[pool.id] = {.pool = pool};
  co_await refresh();
  co_return withStatus(views_.at(pool.id));
}

Task<> WarmPools::refreshInTurn() {
  const auto lock = co_await changing_.lock();
  co_await refresh();
}

Task<> WarmPools::refresh() {
  const Templates::Hold hold = templates_.hold();
  std::vector<node::PoolTarget> targets;
  std::set<std::string> digests;
  for (auto& [id, view] : views_) {
    const store::WarmPool& pool = view.pool;
    try {
      const image::Release release = co_await releaseOf(pool);
      view.shape = shapeOf(pool, release.shape);
      view.status.problem.clear();
      if (!pool.enabled) continue;
      digests.insert(release.digest);
      targets.push_back({id, release, view.shape, static_cast<size_t>(pool.least),
                         static_cast<size_t>(pool.most), static_cast<size_t>(pool.refillPerTick),
                         static_cast<size_t>(pool.mostWarming)});
    } catch (const Error& error) {
      if (pool.enabled)
        log::warning("the pool of {} stays empty: {}", pool.templateName, error.what());
      view.status.problem = error.what();
    }
  }
  digests_ = std::move(digests);
  node_.pools().setTargets(std::move(targets));
}

Task<image::Release> WarmPools::releaseOf(store::WarmPool pool) {
  const std::string pinned = canonicalTemplateName(pool.templateName) + "@" + pool.digest;
  return templates_.resolve(pool.organizationId, pool.digest.empty() ? pool.templateName : pinned);
}

WarmPoolView WarmPools::withStatus(WarmPoolView view) const {
  if (view.status.problem.empty()) view.status = node_.pools().status(view.pool.id);
  return view;
}

}  // namespace sandlot::control
