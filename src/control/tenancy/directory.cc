#include "control/tenancy/directory.h"

#include <fmt/format.h>

#include "base/ids.h"
#include "base/text.h"
#include "control/tenancy/quotas.h"
#include "control/tenants.h"
#include "store/audit_events.h"

namespace sandlot::control {
namespace {

using store::Transaction;

store::Organization requireOrganization(Transaction& transaction, const std::string& id,
                                        bool visible = true) {
  auto organization = store::findOrganization(transaction, id);
  if (!organization || !visible) throw Error(Code::NotFound, "there is no organization " + id);
  return *organization;
}

// A request may have begun before its key was revoked, or its user demoted.
void requireUnchanged(Transaction& transaction, const Principal& by) {
  const auto key = store::findApiKey(transaction, by.key.id);
  const auto user = by.user ? store::findUser(transaction, by.user->id) : std::nullopt;
  if (key && !key->revokedAt && (!by.user || (user && user->role == by.user->role))) return;
  throw Error(Code::Unauthorized,
              "the API key or its user has changed during this request; send it again");
}

store::Organization requireManagedOrganization(Transaction& transaction, const Principal& by,
                                               const std::string& id) {
  requireUnchanged(transaction, by);
  return requireOrganization(transaction, id, by.manages(id));
}

store::User requireManagedUser(Transaction& transaction, const Principal& by,
                               const std::string& id) {
  requireUnchanged(transaction, by);
  auto user = store::findUser(transaction, id);
  if (!user || !(by.manages(user->organizationId) || by.key.userId == id)) {
    throw Error(Code::NotFound, "there is no user " + id);
  }
  return *user;
}

void refuseLastOperator(Transaction& transaction, const store::User& user) {
  if (user.role == store::Role::OrganizationAdmin &&
      requireOrganization(transaction, user.organizationId).managing &&
      store::listAdministrators(transaction, user.organizationId, 2).size() < 2) {
    throw Error(Code::FailedPrecondition,
                quote(user.email) +
                    " is the last operator; first make another user of the managing organization "
                    "an organization_admin")
        .with("reason", "last_operator");
  }
}

void refuseManagingOrganization(const store::Organization& organization, std::string_view done) {
  if (!organization.managing) return;
  throw Error(Code::FailedPrecondition,
              fmt::format("the managing organization cannot be {}, since its administrators run "
                          "the platform",
                          done));
}

IssuedKey issueApiKey(Transaction& transaction, store::ApiKey key) {
  const std::string secret =
      newKeySecret(key.surfaces.contains(Surface::Native) ? Surface::Native : Surface::E2b);
  key.id = newId("key_");
  key.secretHash = hashSecret(secret);
  key.createdAt = now();
  store::insertApiKey(transaction, key);
  return {key, secret};
}

IssuedKey issueAdministratorsKey(Transaction& transaction, const std::string& organizationId,
                                 std::string name, store::KeyKind kind) {
  const auto administrators = store::listAdministrators(transaction, organizationId, 1);
  if (administrators.empty()) {
    throw Error(Code::FailedPrecondition,
                "the organization has no administrator for the key to belong to; add a user with "
                "the role organization_admin");
  }
  return issueApiKey(transaction, {.organizationId = organizationId,
                                   .userId = administrators.front().id,
                                   .name = std::move(name),
                                   .surfaces = {Surface::Native, Surface::E2b},
                                   .kind = kind});
}

}  // namespace

Task<store::Organization> Directory::createOrganization(std::string name) {
  const store::Organization organization{newId("org_"), std::move(name), false, now()};
  co_await database_.write(
      [&](Transaction& transaction) { store::saveOrganization(transaction, organization); });
  co_return organization;
}

Task<std::vector<store::Organization>> Directory::organizations(std::string after, size_t limit) {
  co_return co_await database_.read([&](Transaction& transaction) {
    return store::listOrganizations(transaction, after, limit);
  });
}

Task<store::Organization> Directory::organization(const Principal& by, std::string id) {
  co_return co_await database_.read(
      [&](Transaction& transaction) { return requireManagedOrganization(transaction, by, id); });
}

Task<QuotaUsage> Directory::usage(std::string id) {
  co_return co_await database_.read(
      [&](Transaction& transaction) { return quotaUsageOf(transaction, id); });
}

Task<store::Organization> Directory::updateOrganization(
    std::string id, const std::function<void(store::Organization&)>& change) {
  co_return co_await database_.write(
      [&](Transaction& transaction) {
        store::Organization organization = requireOrganization(transaction, id);
        change(organization);
        if (organization.disabled) refuseManagingOrganization(organization, "disabled");
        store::saveOrganization(transaction, organization);
        return organization;
      },
      Durability::PowerCut, store::Need::Essential);
}

Task<> Directory::deleteOrganization(std::string id) {
  co_await database_.write([&](Transaction& transaction) {
    refuseManagingOrganization(requireOrganization(transaction, id), "deleted");
    if (const auto kinds = store::possessionsOf(transaction, id); !kinds.empty()) {
      throw Error(Code::FailedPrecondition,
                  fmt::format("the organization still has {}; delete those first, or disable it",
                              fmt::join(kinds, " and ")))
          .with("reason", "organization_not_empty");
    }
    store::deleteOrganization(transaction, id);
  });
}

Task<store::User> Directory::createUser(const Principal& by, store::User user) {
  user.id = newId("usr_");
  user.email = lowerCase(user.email);
  user.createdAt = now();
  co_await database_.write([&](Transaction& transaction) {
    requireManagedOrganization(transaction, by, user.organizationId);
    store::saveUser(transaction, user);
  });
  co_return user;
}

Task<std::vector<store::User>> Directory::users(const Principal& by, std::string organizationId,
                                                std::string after, size_t limit) {
  co_return co_await database_.read([&](Transaction& transaction) {
    requireManagedOrganization(transaction, by, organizationId);
    return store::listUsers(transaction, organizationId, after, limit);
  });
}

Task<store::User> Directory::user(const Principal& by, std::string id) {
  co_return co_await database_.read(
      [&](Transaction& transaction) { return requireManagedUser(transaction, by, id); });
}

Task<store::User> Directory::setRole(const Principal& by, std::string id, store::Role role) {
  co_return co_await database_.write([&](Transaction& transaction) {
    store::User user = requireManagedUser(transaction, by, id);
    if (role != user.role) refuseLastOperator(transaction, user);
    user.role = role;
    store::saveUser(transaction, user);
    return user;
  });
}

Task<store::User> Directory::removeUser(const Principal& by, std::string id) {
  co_return co_await database_.write(
      [&](Transaction& transaction) {
        store::User user = requireManagedUser(transaction, by, id);
        refuseLastOperator(transaction, user);
        store::deleteUser(transaction, id);
        return user;
      },
      Durability::PowerCut, store::Need::Essential);
}

Task<store::User> Directory::setPassword(const Principal& by, std::string id,
                                         std::string passwordHash) {
  co_return co_await database_.write([&](Transaction& transaction) {
    store::User user = requireManagedUser(transaction, by, id);
    user.passwordHash = passwordHash;
    store::saveUser(transaction, user);
    store::revokeLogins(transaction, id, by.key.id);
    return user;
  });
}

Task<IssuedKey> Directory::createKey(const Principal& by, store::ApiKey key) {
  co_return co_await database_.write([&](Transaction& transaction) {
    requireManagedOrganization(transaction, by, key.organizationId);
    if (key.userId) {
      const auto user = store::findUser(transaction, *key.userId);
      if (!user || user->organizationId != key.organizationId) {
        throw Error(Code::NotFound, "the organization has no user " + quote(*key.userId))
            .with("field", "user_id");
      }
    }
    return issueApiKey(transaction, key);
  });
}

Task<IssuedKey> Directory::replaceMasterKey(const Principal& by, std::string organizationId) {
  co_return co_await database_.write([&](Transaction& transaction) {
    requireManagedOrganization(transaction, by, organizationId);
    store::revokeMasterKey(transaction, organizationId);
    return issueAdministratorsKey(transaction, organizationId, "master", store::KeyKind::Master);
  });
}

Task<std::vector<store::ApiKey>> Directory::keys(const Principal& by, std::string organizationId,
                                                 std::string after, size_t limit) {
  co_return co_await database_.read([&](Transaction& transaction) {
    requireManagedOrganization(transaction, by, organizationId);
    return store::listApiKeys(transaction, organizationId, after, limit);
  });
}

Task<store::ApiKey> Directory::revokeKey(const Principal& by, std::string organizationId,
                                         std::string id) {
  co_return co_await database_.write(
      [&](Transaction& transaction) {
        requireManagedOrganization(transaction, by, organizationId);
        const auto key = store::findApiKey(transaction, id);
        if (!key || key->organizationId != organizationId) {
          throw Error(Code::NotFound, "the organization has no key " + id);
        }
        store::revokeApiKey(transaction, id);
        return store::findApiKey(transaction, id).value();
      },
      Durability::PowerCut, store::Need::Essential);
}

Task<IssuedKey> Directory::recoverAccess() {
  co_return co_await database_.write([](Transaction& transaction) {
    const auto organization = store::findManagingOrganization(transaction);
    if (!organization) {
      throw Error(Code::FailedPrecondition, "no server has started on this database yet");
    }
    IssuedKey issued =
        issueAdministratorsKey(transaction, organization->id, "recovery", store::KeyKind::Plain);
    store::insertAuditEvent(transaction, {.id = newId("evt_"),
                                          .organizationId = organization->id,
                                          .action = "sandlot admin key recover",
                                          .targets = {issued.key.id},
                                          .status = 201,
                                          .createdAt = now()});
    return issued;
  });
}

}  // namespace sandlot::control
