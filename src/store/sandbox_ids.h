#pragma once

#include "store/rows.h"

namespace sandlot::store {

// Of all organizations. Newest first, beginning after the id `after` unless that is empty.
inline std::vector<std::string> undeletedSandboxIds(Transaction& transaction,
                                                    const std::string& after, size_t limit) {
  const std::string pastAll = "sbx_z";
  return firstColumn(
      transaction.run("SELECT id FROM sandboxes WHERE state <> 'deleted' AND id < $1 ORDER BY id "
                      "DESC LIMIT $2",
                      {after.empty() ? pastAll : after, static_cast<int64_t>(limit)}));
}

}  // namespace sandlot::store
