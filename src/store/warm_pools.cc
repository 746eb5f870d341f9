#include "store/warm_pools.h"

#include "base/json.h"

namespace sandlot::store {

void saveWarmPool(Transaction& transaction, const WarmPool& pool) {
  const json::object document{{"organization_id", pool.organizationId},
                              {"template", pool.templateName},
                              {"digest", pool.digest},
                              {"vcpus", orNull(pool.vcpus)},
                              {"memory_mib", orNull(pool.memoryMib)},
                              {"disk_mib", orNull(pool.diskMib)},
                              {"least", pool.least},
                              {"most", pool.most},
                              {"follows_demand", pool.followsDemand},
                              {"refill_per_tick", pool.refillPerTick},
                              {"most_warming", pool.mostWarming},
                              {"enabled", pool.enabled}};
  transaction.run(
      "INSERT INTO warm_pools VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET document = $2",
      {pool.id, json::serialize(document)});
}

std::vector<WarmPool> warmPools(Transaction& transaction) {
  std::vector<WarmPool> pools;
  for (const Row& row : transaction.run("SELECT id, document FROM warm_pools ORDER BY id", {})) {
    const json::value document = json::parse(row[1].text());
    pools.push_back({.id = row[0].text(),
                     .organizationId = getText(document, "organization_id"),
                     .templateName = getText(document, "template"),
                     .digest = getText(document, "digest"),
                     .vcpus = getOptional<int64_t>(document, "vcpus"),
                     .memoryMib = getOptional<int64_t>(document, "memory_mib"),
                     .diskMib = getOptional<int64_t>(document, "disk_mib"),
                     .least = get<int64_t>(document, "least"),
                     .most = get<int64_t>(document, "most"),
                     .followsDemand = get<bool>(document, "follows_demand"),
                     .refillPerTick = get<int64_t>(document, "refill_per_tick"),
                     .mostWarming = get<int64_t>(document, "most_warming"),
                     .enabled = get<bool>(document, "enabled")});
  }
  return pools;
}

void replaceDeclaredPools(Transaction& transaction, std::string_view prefix,
                          const std::vector<WarmPool>& pools) {
  transaction.run("DELETE FROM warm_pools WHERE id LIKE $1", {std::string(prefix) + "%"});
  for (WarmPool pool : pools) {
    pool.id.insert(0, prefix);
    saveWarmPool(transaction, pool);
  }
}

}  // namespace sandlot::store
