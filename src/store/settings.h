#pragma once

#include "store/database.h"

namespace sandlot::store {

// The installation's value for `name`. The first caller's `initial` becomes it.
inline std::string settingOr(Transaction& transaction, const std::string& name,
                             const std::string& initial) {
  transaction.run("INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO NOTHING",
                  {name, initial});
  return transaction.run("SELECT value FROM settings WHERE name = $1", {name}).at(0)[0].text();
}

}  // namespace sandlot::store
