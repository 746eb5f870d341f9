#pragma once

#include <set>

#include "store/database.h"
#include "store/surface.h"

namespace sandlot::store {

enum class KeyKind { Plain, Master, Login };
inline constexpr auto kKeyKindNames = enumNames<KeyKind>("plain", "master", "login");

// There is none for changes under /admin, with which a key could issue a wider one.
enum class Scope {
  ReadSandboxes,
  WriteSandboxes,
  ReadTemplates,
  WriteTemplates,
  ReadSecrets,
  WriteSecrets,
  ReadAdmin,
};
inline constexpr auto kScopeNames =
    enumNames<Scope>("sandboxes:read", "sandboxes:write", "templates:read", "templates:write",
                     "secrets:read", "secrets:write", "admin:read");

// An API key, or the token of a login.
struct ApiKey {
  std::string id;
  std::string organizationId;
  std::optional<std::string> userId;
  std::string name;
  std::string secretHash;
  std::set<Surface> surfaces;
  Time createdAt;
  KeyKind kind = KeyKind::Plain;
  std::optional<std::set<Scope>> scopes;  // Without any, it may do all that its user may.
  std::optional<Time> expiresAt;
  std::optional<Time> revokedAt;
};

void insertApiKey(Transaction& transaction, const ApiKey& key);
std::optional<ApiKey> findApiKeyByHash(Transaction& transaction, const std::string& secretHash);
std::optional<ApiKey> findApiKey(Transaction& transaction, const std::string& id);
// Oldest first, beginning after the id `after`, and without logins.
std::vector<ApiKey> listApiKeys(Transaction& transaction, const std::string& organizationId,
                                const std::string& after, size_t limit);
void revokeApiKey(Transaction& transaction, const std::string& id);
void revokeMasterKey(Transaction& transaction, const std::string& organizationId);
// All but the one with the id `keptId`.
void revokeLogins(Transaction& transaction, const std::string& userId, const std::string& keptId);

// Tries at one account's password from one address, since the last that succeeded.
struct LoginAttempts {
  std::string address;
  int64_t count = 0;
  Time expiresAt;
};

// Those that have not expired.
std::vector<LoginAttempts> findLoginAttempts(Transaction& transaction,
                                             const std::string& accountHash);
void saveLoginAttempts(Transaction& transaction, const std::string& accountHash,
                       const LoginAttempts& attempts);
void deleteLoginAttempts(Transaction& transaction, const std::string& accountHash,
                         const std::string& address);
// And expired attempts.
void purgeExpiredLogins(Transaction& transaction);

}  // namespace sandlot::store
