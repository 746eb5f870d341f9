#pragma once

#include "store/database.h"
#include "store/warm_pool.h"

namespace sandlot::store {

// Inserts or replaces.
void saveWarmPool(Transaction& transaction, const WarmPool& pool);
std::vector<WarmPool> warmPools(Transaction& transaction);

// A fleet's nodes read every pool from the database, so those that are declared elsewhere are
// copied there. A copy's id is its source's prefix and a key, and it stands beside the API's own
// pools.
inline constexpr std::string_view kConfiguredPools = "configuration/";
inline constexpr std::string_view kKubernetesPools = "kubernetes/";

// Makes these, whose ids are their keys, the only copies from that source.
void replaceDeclaredPools(Transaction& transaction, std::string_view prefix,
                          const std::vector<WarmPool>& pools);

}  // namespace sandlot::store
