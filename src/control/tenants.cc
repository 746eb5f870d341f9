#include "control/tenants.h"

#include "base/crypto.h"
#include "base/ids.h"
#include "base/log.h"
#include "base/text.h"
#include "control/tenancy/audit_log.h"
#include "control/tenancy/directory.h"
#include "control/tenancy/login_codes.h"
#include "control/tenancy/logins.h"
#include "control/tenancy/overview.h"
#include "control/tenancy/rate_limits.h"

namespace sandlot::control {
namespace {

using store::Transaction;

store::User ensureAdministratorUser(Transaction& transaction) {
  auto organization = store::findManagingOrganization(transaction);
  if (!organization) {
    organization = {newId("org_"), "default", true, now()};
    store::saveOrganization(transaction, *organization);
  }
  const auto administrators = store::listAdministrators(transaction, organization->id, 1);
  if (!administrators.empty()) return administrators.front();
  store::User user{newId("usr_"), organization->id, "admin@localhost",
                   store::Role::OrganizationAdmin, now()};
  store::saveUser(transaction, user);
  return user;
}

void ensureKey(Transaction& transaction, const store::User& user, const std::string& secret,
               Surface surface) {
  const std::string hash = hashSecret(secret);
  if (store::findApiKeyByHash(transaction, hash)) return;
  store::insertApiKey(
      transaction, {newId("key_"), user.organizationId, user.id, "admin", hash, {surface}, now()});
}

}  // namespace

std::string newKeySecret(Surface surface) {
  return surface == Surface::E2b ? "e2b_" + toHex(randomBytes(20)) : toHex(randomBytes(32));
}

std::string hashSecret(std::string_view secret) { return toHex(sha256(secret)); }

struct Tenants::Parts {
  explicit Parts(store::Database& database)
      : audit(database), logins(database), directory(database), overview(database) {}

  AuditLog audit;
  Logins logins;
  Directory directory;
  Overview overview;
  RateLimits rateLimits;
};

Tenants::Tenants(store::Database& database)
    : database_(database), parts_(std::make_unique<Parts>(database)) {}

Tenants::~Tenants() = default;

AuditLog& Tenants::audit() { return parts_->audit; }
Directory& Tenants::directory() { return parts_->directory; }
Logins& Tenants::logins() { return parts_->logins; }
Overview& Tenants::overview() { return parts_->overview; }
RateLimits& Tenants::rateLimits() { return parts_->rateLimits; }

Task<Principal> Tenants::identify(std::string key) {
  co_return co_await database_.read([&](Transaction& transaction) {
    const auto found = store::findApiKeyByHash(transaction, hashSecret(key));
    std::optional<store::Organization> organization;
    if (found) organization = store::findOrganization(transaction, found->organizationId);
    if (!organization) {
      throw Error(Code::Unauthorized,
                  key.starts_with(kLoginTokenPrefix)
                      ? kLoginEnded
                      : "this server does not know the API key; `sandlot env` prints a valid one");
    }
    Principal principal{*found, *organization};
    inheritEnd(transaction, principal.key);
    if (found->userId) principal.user = store::findUser(transaction, *found->userId);
    return principal;
  });
}

Task<> Tenants::claimIdempotencyKey(Caller caller, store::IdempotencyKey key) {
  co_await database_.write(
      [&](Transaction& transaction) {
        store::claimKey(transaction, caller.organizationId, key, "none");
      },
      Durability::Crash);
}

Task<Caller> Tenants::ensureAdministrator(std::string nativeKey, std::string e2bKey) {
  co_return co_await database_.write([&](Transaction& transaction) {
    const store::User user = ensureAdministratorUser(transaction);
    ensureKey(transaction, user, nativeKey, Surface::Native);
    ensureKey(transaction, user, e2bKey, Surface::E2b);
    return Caller{user.organizationId, user.id, true};
  });
}

Task<> Tenants::purgeExpired() {
  co_await database_.write([](Transaction& transaction) { store::purgeExpiredLogins(transaction); },
                           Durability::Crash, store::Need::Essential);
  co_await audit().purgeExpired();
}

Task<> Tenants::close() {
  if (const auto failure = co_await attempt(audit().flush())) {
    log::warning("the last audit events were not recorded: {}", failure->what());
  }
}

}  // namespace sandlot::control
