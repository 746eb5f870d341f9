#include "store/tenants.h"

#include <fmt/format.h>

#include "base/text.h"
#include "store/rows.h"

namespace sandlot::store {
namespace {

std::optional<int64_t> quotaLimitIn(const Value& column) {
  return column.isNull() ? std::nullopt : std::optional(column.number());
}

std::vector<Organization> selectOrganizations(Transaction& transaction,
                                              const std::string& condition, const Row& parameters) {
  std::vector<Organization> found;
  for (const Row& row : transaction.run(
           "SELECT id, name, managing, created_at, disabled, max_sandboxes, max_running, "
           "max_vcpus, max_memory_mib, max_requests_per_minute FROM organizations "
           "WHERE deleted_at IS NULL AND " +
               condition,
           parameters)) {
    const Quota quota{quotaLimitIn(row[5]), quotaLimitIn(row[6]), quotaLimitIn(row[7]),
                      quotaLimitIn(row[8]), quotaLimitIn(row[9])};
    found.push_back({row[0].text(), row[1].text(), row[2].number() != 0, row[3].time(),
                     row[4].number() != 0, quota});
  }
  return found;
}

std::vector<User> selectUsers(Transaction& transaction, const std::string& condition,
                              const Row& parameters) {
  std::vector<User> found;
  for (const Row& row : transaction.run(
           "SELECT id, organization_id, email, role, created_at, password_hash FROM users WHERE " +
               condition,
           parameters)) {
    found.push_back({row[0].text(), row[1].text(), row[2].text(),
                     kRoleNames.find(row[3].text()).value(), row[4].time(), row[5].optionalText()});
  }
  return found;
}

// A revoked key's row stays, so that the first administrator's keys are not taken for new ones.
void disownKeys(Transaction& transaction, std::string_view column, const std::string& id) {
  transaction.run(fmt::format("UPDATE api_keys SET user_id = NULL, "
                              "revoked_at = COALESCE(revoked_at, $2) WHERE {} = $1",
                              column),
                  {id, now()});
}

}  // namespace

void saveOrganization(Transaction& transaction, const Organization& organization) {
  if (!transaction
           .run("SELECT id FROM organizations WHERE name = $1 AND id <> $2",
                {organization.name, organization.id})
           .empty()) {
    throw Error(Code::Conflict, "an organization named " + quote(organization.name) +
                                    " exists already; choose another name")
        .with("field", "name");
  }
  const Quota& quota = organization.quota;
  transaction.run(
      "INSERT INTO organizations (id, name, managing, created_at, disabled, max_sandboxes, "
      "max_running, max_vcpus, max_memory_mib, max_requests_per_minute) "
      "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) "
      "ON CONFLICT (id) DO UPDATE SET name = $2, disabled = $5, max_sandboxes = $6, "
      "max_running = $7, max_vcpus = $8, max_memory_mib = $9, max_requests_per_minute = $10",
      {organization.id, organization.name, int64_t{organization.managing}, organization.createdAt,
       int64_t{organization.disabled}, quota.sandboxes, quota.running, quota.vcpus, quota.memoryMib,
       quota.requestsPerMinute});
}

std::optional<Organization> findOrganization(Transaction& transaction, const std::string& id) {
  return firstOf(selectOrganizations(transaction, "id = $1", {id}));
}

std::optional<Organization> findManagingOrganization(Transaction& transaction) {
  return firstOf(selectOrganizations(transaction, "managing = 1", {}));
}

std::vector<Organization> listOrganizations(Transaction& transaction, const std::string& after,
                                            size_t limit) {
  return selectOrganizations(transaction, "id > $1 ORDER BY id LIMIT $2",
                             {after, static_cast<int64_t>(limit)});
}

std::vector<std::string_view> possessionsOf(Transaction& transaction, const std::string& id) {
  std::vector<std::string_view> kinds;
  for (const std::string_view table : {"sandboxes", "snapshots", "templates", "secrets"}) {
    const std::string sql =
        fmt::format("SELECT organization_id FROM {} WHERE organization_id = $1 {} LIMIT 1", table,
                    table == "sandboxes" ? "AND state <> 'deleted'" : "");
    if (!transaction.run(sql, {id}).empty()) kinds.push_back(table);
  }
  return kinds;
}

void deleteOrganization(Transaction& transaction, const std::string& id) {
  disownKeys(transaction, "organization_id", id);
  transaction.run("DELETE FROM users WHERE organization_id = $1", {id});
  transaction.run("DELETE FROM credential_references WHERE organization_id = $1", {id});
  transaction.run("UPDATE organizations SET name = id, deleted_at = $2 WHERE id = $1", {id, now()});
}

void saveUser(Transaction& transaction, const User& user) {
  if (!selectUsers(transaction, "organization_id = $1 AND email = $2 AND id <> $3",
                   {user.organizationId, user.email, user.id})
           .empty()) {
    throw Error(Code::Conflict, "the organization already has a user " + quote(user.email))
        .with("field", "email");
  }
  transaction.run(
      "INSERT INTO users (id, organization_id, email, role, created_at, password_hash) "
      "VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (id) DO UPDATE SET role = $4, password_hash = "
      "$6",
      {user.id, user.organizationId, user.email, kRoleNames[user.role], user.createdAt,
       user.passwordHash});
}

std::optional<User> findUser(Transaction& transaction, const std::string& id) {
  return firstOf(selectUsers(transaction, "id = $1", {id}));
}

std::optional<User> findUserForLogin(Transaction& transaction, const std::string& email,
                                     const std::string& organization) {
  std::string condition = "email = $1 AND password_hash IS NOT NULL";
  Row parameters{email};
  if (!organization.empty()) {
    condition +=
        " AND organization_id IN (SELECT id FROM organizations WHERE id = $2 OR name = $2)";
    parameters.emplace_back(organization);
  }
  return firstOf(selectUsers(transaction, condition + " ORDER BY id LIMIT 1", parameters));
}

std::vector<User> listUsers(Transaction& transaction, const std::string& organizationId,
                            const std::string& after, size_t limit) {
  return selectUsers(transaction, "organization_id = $1 AND id > $2 ORDER BY id LIMIT $3",
                     {organizationId, after, static_cast<int64_t>(limit)});
}

std::vector<User> listAdministrators(Transaction& transaction, const std::string& organizationId,
                                     size_t limit) {
  return selectUsers(
      transaction, "organization_id = $1 AND role = $2 ORDER BY id LIMIT $3",
      {organizationId, kRoleNames[Role::OrganizationAdmin], static_cast<int64_t>(limit)});
}

void deleteUser(Transaction& transaction, const std::string& id) {
  disownKeys(transaction, "user_id", id);
  transaction.run("DELETE FROM users WHERE id = $1", {id});
}

}  // namespace sandlot::store
