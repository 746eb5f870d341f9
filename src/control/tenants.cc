#include "control/tenants.h"

#include <fmt/format.h>

#include "base/crypto.h"
#include "base/ids.h"
#include "base/text.h"

namespace sandlot::control {
namespace {

using store::Transaction;

store::Organization requireOrganization(Transaction& transaction, const std::string& id) {
  auto organization = store::findOrganization(transaction, id);
  if (!organization) throw Error(Code::NotFound, "there is no organization " + id);
  return *organization;
}

store::User ensureAdministratorUser(Transaction& transaction) {
  auto organization = store::findManagingOrganization(transaction);
  if (!organization) {
    organization = {newId("org_"), "default", true, now()};
    store::insertOrganization(transaction, *organization);
  }
  auto user = store::findFirstAdministrator(transaction, organization->id);
  if (!user) {
    user = {newId("usr_"), organization->id, "admin@localhost", store::Role::OrganizationAdmin,
            now()};
    store::insertUser(transaction, *user);
  }
  return *user;
}

void ensureKey(Transaction& transaction, const store::User& user, const std::string& secret,
               Surface surface) {
  const std::string hash = hashSecret(secret);
  if (store::findApiKey(transaction, hash)) return;
  store::insertApiKey(
      transaction, {newId("key_"), user.organizationId, user.id, "admin", hash, {surface}, now()});
}

}  // namespace

std::string newKeySecret(Surface surface) {
  return surface == Surface::E2b ? "e2b_" + toHex(randomBytes(20)) : toHex(randomBytes(32));
}

std::string hashSecret(std::string_view secret) { return toHex(sha256(secret)); }

Task<Caller> Tenants::authenticate(std::string key, Surface surface) {
  co_return co_await database_.read([&](Transaction& transaction) {
    const auto found = store::findApiKey(transaction, hashSecret(key));
    if (!found) {
      throw Error(Code::Unauthorized,
                  "this server does not know the API key; `sandlot env` prints a valid one");
    }
    if (!found->surfaces.contains(surface)) {
      throw Error(Code::Forbidden,
                  fmt::format("the API key is not for this API; use one whose allowed_surfaces "
                              "include '{}'",
                              store::kSurfaceNames[surface]));
    }
    Caller caller{found->organizationId, found->userId.value_or("")};
    const auto user = store::findUser(transaction, caller.userId);
    caller.operates = user && user->role == store::Role::OrganizationAdmin &&
                      requireOrganization(transaction, caller.organizationId).managing;
    return caller;
  });
}

Task<> Tenants::claimIdempotencyKey(Caller caller, store::IdempotencyKey key) {
  co_await database_.write(
      [&](Transaction& transaction) {
        store::claimKey(transaction, caller.organizationId, key, "none");
      },
      Durability::Crash);
}

Task<> Tenants::ensureAdministrator(std::string nativeKey, std::string e2bKey) {
  co_await database_.write([&](Transaction& transaction) {
    const store::User user = ensureAdministratorUser(transaction);
    ensureKey(transaction, user, nativeKey, Surface::Native);
    ensureKey(transaction, user, e2bKey, Surface::E2b);
  });
}

Task<store::Organization> Tenants::createOrganization(std::string name) {
  const store::Organization organization{newId("org_"), std::move(name), false, now()};
  co_await database_.write(
      [&](Transaction& transaction) { store::insertOrganization(transaction, organization); });
  co_return organization;
}

Task<std::vector<store::Organization>> Tenants::organizations(std::string after, size_t limit) {
  co_return co_await database_.read([&](Transaction& transaction) {
    return store::listOrganizations(transaction, after, limit);
  });
}

Task<store::User> Tenants::createUser(std::string organizationId, std::string email,
                                      store::Role role) {
  const store::User user{newId("usr_"), organizationId, lowerCase(email), role, now()};
  co_await database_.write([&](Transaction& transaction) {
    requireOrganization(transaction, organizationId);
    store::insertUser(transaction, user);
  });
  co_return user;
}

Task<IssuedKey> Tenants::createKey(std::string organizationId, std::string name,
                                   std::set<Surface> surfaces, std::optional<std::string> userId) {
  const std::string secret =
      newKeySecret(surfaces.contains(Surface::Native) ? Surface::Native : Surface::E2b);
  const IssuedKey issued{
      {newId("key_"), organizationId, userId, name, hashSecret(secret), surfaces, now()}, secret};
  co_await database_.write([&](Transaction& transaction) {
    requireOrganization(transaction, organizationId);
    if (userId) {
      const auto user = store::findUser(transaction, *userId);
      if (!user || user->organizationId != organizationId) {
        throw Error(Code::NotFound, "the organization has no user " + quote(*userId))
            .with("field", "user_id");
      }
    }
    store::insertApiKey(transaction, issued.key);
  });
  co_return issued;
}

}  // namespace sandlot::control
