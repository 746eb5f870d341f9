#include "store/idempotency.h"

#include "store/rows.h"

namespace sandlot::store {

std::optional<std::string> claimKey(Transaction& transaction, const std::string& organizationId,
                                    const IdempotencyKey& key, const std::string& resultId) {
  if (key.key.empty()) return std::nullopt;
  const auto claimed = transaction.run(
      "INSERT INTO idempotency_keys VALUES ($1, $2, $3, $4, $5, $6) "
      "ON CONFLICT (organization_id, scope, key) DO UPDATE "
      "SET fingerprint = $4, result_id = $5, expires_at = $6 "
      "WHERE idempotency_keys.expires_at <= $7 RETURNING 1",
      {organizationId, key.scope, key.key, key.fingerprint, resultId, now() + 24h, now()});
  if (!claimed.empty()) return std::nullopt;

  const auto earlier = transaction.run(
      "SELECT fingerprint, result_id FROM idempotency_keys "
      "WHERE organization_id = $1 AND scope = $2 AND key = $3",
      {organizationId, key.scope, key.key});
  if (earlier.at(0)[0].text() != key.fingerprint) {
    throw Error(Code::IdempotencyConflict,
                "this Idempotency-Key was used for a different request; send a new key");
  }
  return earlier[0][1].text();
}

std::optional<std::string> findKeyResult(Transaction& transaction,
                                         const std::string& organizationId,
                                         const IdempotencyKey& key) {
  return firstOf(firstColumn(
      transaction.run("SELECT result_id FROM idempotency_keys WHERE organization_id = $1 AND "
                      "scope = $2 AND key = $3 AND fingerprint = $4 AND expires_at > $5",
                      {organizationId, key.scope, key.key, key.fingerprint, now()})));
}

void deleteExpiredKeys(Transaction& transaction) {
  transaction.run("DELETE FROM idempotency_keys WHERE expires_at <= $1", {now()});
}

}  // namespace sandlot::store
