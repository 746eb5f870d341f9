#pragma once

#include "store/database.h"
#include "store/warm_pool.h"

namespace sandlot::store {

// Inserts or replaces.
void saveWarmPool(Transaction& transaction, const WarmPool& pool);
std::vector<WarmPool> warmPools(Transaction& transaction);

}  // namespace sandlot::store
