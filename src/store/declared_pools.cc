#include "store/declared_pools.h"

namespace sandlot::store {

void replaceDeclaredPools(Transaction& transaction, std::string_view prefix,
                          const std::vector<WarmPool>& pools) {
  transaction.run("DELETE FROM warm_pools WHERE id LIKE $1", {std::string(prefix) + "%"});
  for (WarmPool pool : pools) {
    pool.id.insert(0, prefix);
    saveWarmPool(transaction, pool);
  }
}

}  // namespace sandlot::store
