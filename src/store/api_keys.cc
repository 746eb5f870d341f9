#include "store/api_keys.h"

#include "base/text.h"
#include "store/rows.h"

namespace sandlot::store {
namespace {

template <typename Enum, size_t Count>
std::string joinKeyRights(const EnumNames<Enum, Count>& names, const std::set<Enum>& values) {
  std::string text;
  for (const Enum value : values) {
    if (!text.empty()) text += ',';
    text += names[value];
  }
  return text;
}

// A right that only a newer process of the fleet knows grants nothing here.
template <typename Enum, size_t Count>
std::set<Enum> splitKeyRights(const EnumNames<Enum, Count>& names, std::string_view text) {
  std::set<Enum> values;
  for (const std::string_view name : split(text, ',')) {
    if (const auto value = names.find(name)) values.insert(*value);
  }
  return values;
}

std::vector<ApiKey> selectApiKeys(Transaction& transaction, const std::string& condition,
                                  const Row& parameters) {
  std::vector<ApiKey> found;
  for (const Row& row : transaction.run(
           "SELECT id, organization_id, user_id, name, secret_hash, surfaces, created_at, kind, "
           "scopes, expires_at, revoked_at FROM api_keys WHERE " +
               condition,
           parameters)) {
    found.push_back({.id = row[0].text(),
                     .organizationId = row[1].text(),
                     .userId = row[2].optionalText(),
                     .name = row[3].text(),
                     .secretHash = row[4].text(),
                     .surfaces = splitKeyRights(kSurfaceNames, row[5].text()),
                     .createdAt = row[6].time(),
                     .kind = kKeyKindNames.find(row[7].text()).value(),
                     .expiresAt = row[9].optionalTime(),
                     .revokedAt = row[10].optionalTime()});
    if (!row[8].isNull()) found.back().scopes = splitKeyRights(kScopeNames, row[8].text());
  }
  return found;
}

void revokeKeysWhere(Transaction& transaction, const std::string& condition, Row parameters) {
  parameters.insert(parameters.begin(), now());
  transaction.run("UPDATE api_keys SET revoked_at = $1 WHERE revoked_at IS NULL AND " + condition,
                  parameters);
}

}  // namespace

void insertApiKey(Transaction& transaction, const ApiKey& key) {
  transaction.run(
      "INSERT INTO api_keys (id, organization_id, user_id, name, secret_hash, surfaces, "
      "created_at, kind, scopes, expires_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
      {key.id, key.organizationId, key.userId, key.name, key.secretHash,
       joinKeyRights(kSurfaceNames, key.surfaces), key.createdAt, kKeyKindNames[key.kind],
       key.scopes ? Value(joinKeyRights(kScopeNames, *key.scopes)) : Value(), key.expiresAt});
}

std::optional<ApiKey> findApiKeyByHash(Transaction& transaction, const std::string& secretHash) {
  return firstOf(selectApiKeys(transaction, "secret_hash = $1", {secretHash}));
}

std::optional<ApiKey> findApiKey(Transaction& transaction, const std::string& id) {
  return firstOf(selectApiKeys(transaction, "id = $1", {id}));
}

std::vector<ApiKey> listApiKeys(Transaction& transaction, const std::string& organizationId,
                                const std::string& after, size_t limit) {
  return selectApiKeys(transaction,
                       "organization_id = $1 AND id > $2 AND kind <> 'login' ORDER BY id LIMIT $3",
                       {organizationId, after, static_cast<int64_t>(limit)});
}

void revokeApiKey(Transaction& transaction, const std::string& id) {
  revokeKeysWhere(transaction, "id = $2", {id});
}

void revokeMasterKey(Transaction& transaction, const std::string& organizationId) {
  revokeKeysWhere(transaction, "kind = 'master' AND organization_id = $2", {organizationId});
}

void revokeLogins(Transaction& transaction, const std::string& userId, const std::string& keptId) {
  revokeKeysWhere(transaction, "kind = 'login' AND user_id = $2 AND id <> $3", {userId, keptId});
}

std::vector<LoginAttempts> findLoginAttempts(Transaction& transaction,
                                             const std::string& accountHash) {
  std::vector<LoginAttempts> found;
  for (const Row& row : transaction.run("SELECT address, attempts, expires_at FROM login_attempts "
                                        "WHERE account_hash = $1 AND expires_at > $2",
                                        {accountHash, now()})) {
    found.push_back({row[0].text(), row[1].number(), row[2].time()});
  }
  return found;
}

void saveLoginAttempts(Transaction& transaction, const std::string& accountHash,
                       const LoginAttempts& attempts) {
  transaction.run(
      "INSERT INTO login_attempts VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (account_hash, address) DO UPDATE SET attempts = $3, expires_at = $4",
      {accountHash, attempts.address, attempts.count, attempts.expiresAt});
}

void deleteLoginAttempts(Transaction& transaction, const std::string& accountHash,
                         const std::string& address) {
  transaction.run("DELETE FROM login_attempts WHERE account_hash = $1 AND address = $2",
                  {accountHash, address});
}

void purgeExpiredLogins(Transaction& transaction) {
  transaction.run("DELETE FROM api_keys WHERE kind = 'login' AND expires_at <= $1", {now()});
  transaction.run("DELETE FROM login_attempts WHERE expires_at <= $1", {now()});
}

}  // namespace sandlot::store
