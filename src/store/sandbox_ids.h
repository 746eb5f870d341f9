#pragma once

#include "store/database.h"

namespace sandlot::store {

// Of all organizations. Newest first, beginning after the id `after` unless that is empty.
inline std::vector<std::string> undeletedSandboxIds(Transaction& transaction,
                                                    const std::string& after, size_t limit) {
  const std::string pastAll = "sbx_z";
  std::vector<std::string> ids;
  for (const Row& row :
       transaction.run("SELECT id FROM sandboxes WHERE state <> 'deleted' AND id < $1 ORDER BY id "
                       "DESC LIMIT $2",
                       {after.empty() ? pastAll : after, static_cast<int64_t>(limit)})) {
    ids.push_back(row[0].text());
  }
  return ids;
}

}  // namespace sandlot::store
