#include "api/admin/pools.h"

#include "api/json_reader.h"
#include "api/paging.h"
#include "control/warm_pools.h"

namespace sandlot::api::admin {
namespace {

json::value orOwn(int64_t effective, const std::optional<int64_t>& requested) {
  return effective > 0 ? json::value(effective) : orNull(requested);
}

json::object toJson(const control::WarmPoolView& view) {
  const store::WarmPool& pool = view.pool;
  const store::PoolReport& status = view.status;
  return {{"id", pool.id},
          {"org_id", textOrNull(pool.organizationId)},
          {"template_name", pool.templateName},
          {"content_hash", textOrNull(pool.digest.empty() ? status.releaseDigest : pool.digest)},
          {"vcpu", orOwn(view.shape.vcpus, pool.vcpus)},
          {"memory_mib", orOwn(view.shape.memoryMib, pool.memoryMib)},
          {"disk_mib", orOwn(view.shape.diskMib, pool.diskMib)},
          {"min_ready_slots", pool.least},
          {"max_ready_slots", pool.most},
          {"target_ready_slots", std::max(pool.least, status.target)},
          {"retain_releases", 1},
          {"refill_per_tick", pool.refillPerTick},
          {"max_warming_slots", pool.mostWarming},
          {"enabled", pool.enabled},
          {"source", control::kPoolSourceNames[view.source]},
          {"warming_slots", status.warming},
          {"ready_slots", status.ready},
          {"claimed_slots", status.claimed},
          {"misses", status.missed},
          {"problem", textOrNull(status.problem)}};
}

store::WarmPool readCommonPart(const Call& call, const Field& body) {
  store::WarmPool pool{.organizationId = call.caller.organizationId,
                       .templateName = body["template_name"].nonEmptyText(384)};
  if (pool.templateName.find('@') != std::string::npos) {
    body["template_name"].refuse("must be name or name:tag; a digest goes in content_hash");
  }
  if (const Field owner = body["org_id"]) pool.organizationId = owner.nonEmptyText(128);
  if (const Field vcpu = body["vcpu"]) pool.vcpus = vcpu.integer(1, 32);
  if (const Field memory = body["memory_mib"]) pool.memoryMib = memory.integer(512, 1 << 20);
  if (const Field disk = body["disk_mib"]) pool.diskMib = disk.integer(1, 4 << 20);
  if (const Field pace = body["refill_per_tick"])
    pool.refillPerTick = pace.integer(1, store::kLargestPool);
  if (const Field most = body["max_warming_slots"])
    pool.mostWarming = most.integer(1, store::kLargestPool);
  if (const Field enabled = body["enabled"]) pool.enabled = enabled.boolean();
  return pool;
}

Task<Reply> put(const Call& call, store::WarmPool pool) {
  const control::WarmPoolView view = co_await call.services.pools->put(std::move(pool));
  co_return jsonReply(200, toJson(view));
}

Task<Reply> putFixed(const Call& call) {
  const json::value document = co_await call.readJson();
  const Field body(document);
  body.allowOnly({"template_name", "org_id", "content_hash", "vcpu", "memory_mib", "disk_mib",
                  "target_ready_slots", "refill_per_tick", "max_warming_slots", "enabled"});
  store::WarmPool pool = readCommonPart(call, body);
  if (const Field hash = body["content_hash"]) {
    pool.digest = hash.text(128);
    if (!pool.digest.starts_with("sha256:")) pool.digest.insert(0, "sha256:");
    if (pool.digest.size() < 19)
      hash.refuse("must have at least 12 hex digits of a release's digest");
  }
  pool.least = pool.most = body["target_ready_slots"].integer(0, store::kLargestPool);
  co_return co_await put(call, pool);
}

Task<Reply> putPolicy(const Call& call) {
  const json::value document = co_await call.readJson();
  const Field body(document);
  body.allowOnly({"template_name", "org_id", "vcpu", "memory_mib", "disk_mib", "min_ready_slots",
                  "max_ready_slots", "retain_releases", "refill_per_tick", "max_warming_slots",
                  "enabled"});
  store::WarmPool pool = readCommonPart(call, body);
  if (const Field kept = body["retain_releases"]; kept && kept.integer(1, INT32_MAX) > 1) {
    kept.refuse(
        "above 1 is not supported; for an older release, PUT a warm pool with its content_hash");
  }
  pool.followsDemand = true;
  pool.least = body["min_ready_slots"].integer(0, store::kLargestPool);
  pool.most = body["max_ready_slots"].integer(pool.least, store::kLargestPool);
  co_return co_await put(call, pool);
}

template <bool onlyPolicies>
Task<Reply> list(const Call& call) {
  Page page(call, onlyPolicies ? "warm-pool-policies" : "warm-pools");
  const auto views = co_await call.services.pools->list();
  for (const control::WarmPoolView& view : views) {
    if (view.pool.id <= page.after() || (onlyPolicies && !view.pool.followsDemand)) continue;
    if (!page.add(view.pool.id, toJson(view))) break;
  }
  co_return page.finish();
}

Task<Reply> disable(const Call& call) {
  const control::WarmPoolView view =
      co_await call.services.pools->disable(call.parameters.at("id"));
  co_return jsonReply(200, toJson(view));
}

using enum Needs;
using enum IdempotencyKey;

// clang-format off
constexpr Route kRoutes[] = {
    {"GET",    "/admin/api/v1/warm-pools",         Operator, Unused, list<false>},
    {"PUT",    "/admin/api/v1/warm-pools",         Operator, Unused, putFixed},
    {"DELETE", "/admin/api/v1/warm-pools/{id}",    Operator, Unused, disable},
    {"GET",    "/admin/api/v1/warm-pool-policies", Operator, Unused, list<true>},
    {"PUT",    "/admin/api/v1/warm-pool-policies", Operator, Unused, putPolicy},
};
// clang-format on

}  // namespace

void addPoolRoutes(Router& router) { addRoutes(router, kRoutes); }

}  // namespace sandlot::api::admin
