#pragma once

#include "store/database.h"

namespace sandlot::store {

struct IdempotencyKey {
  std::string scope;        // The method and the route's pattern.
  std::string key;          // Empty when the client sent none.
  std::string fingerprint;  // A digest of the parsed request and the sandbox's id.
};

// Ties the key to `resultId` for 24 hours and returns nothing, or, if it is tied already, returns
// the earlier id. Another request under the same key is Code::IdempotencyConflict.
std::optional<std::string> claimKey(Transaction& transaction, const std::string& organizationId,
                                    const IdempotencyKey& key, const std::string& resultId);

// The id that this very request was given under its key, if any.
std::optional<std::string> findKeyResult(Transaction& transaction,
                                         const std::string& organizationId,
                                         const IdempotencyKey& key);

void deleteExpiredKeys(Transaction& transaction);

}  // namespace sandlot::store
