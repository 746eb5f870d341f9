#include "store/tenants.h"

#include "base/text.h"

namespace sandlot::store {
namespace {

std::vector<Organization> selectOrganizations(Transaction& transaction,
                                              const std::string& condition, const Row& parameters) {
  std::vector<Organization> found;
  for (const Row& row : transaction.run(
           "SELECT id, name, managing, created_at FROM organizations WHERE " + condition,
           parameters)) {
    found.push_back({row[0].text(), row[1].text(), row[2].number() != 0, row[3].time()});
  }
  return found;
}

std::optional<Organization> selectOrganization(Transaction& transaction,
                                               const std::string& condition,
                                               const Row& parameters) {
  auto found = selectOrganizations(transaction, condition, parameters);
  if (found.empty()) return std::nullopt;
  return std::move(found.front());
}

std::optional<User> selectUser(Transaction& transaction, const std::string& condition,
                               const Row& parameters) {
  const auto rows =
      transaction.run("SELECT id, organization_id, email, role, created_at FROM users WHERE " +
                          condition + " ORDER BY id LIMIT 1",
                      parameters);
  if (rows.empty()) return std::nullopt;
  const Row& row = rows.front();
  return User{row[0].text(), row[1].text(), row[2].text(), kRoleNames.find(row[3].text()).value(),
              row[4].time()};
}

}  // namespace

void insertOrganization(Transaction& transaction, const Organization& organization) {
  if (selectOrganization(transaction, "name = $1", {organization.name})) {
    throw Error(Code::Conflict, "an organization named " + quote(organization.name) +
                                    " exists already; choose another name")
        .with("field", "name");
  }
  transaction.run(
      "INSERT INTO organizations (id, name, managing, created_at) VALUES ($1, $2, $3, $4)",
      {organization.id, organization.name, int64_t{organization.managing}, organization.createdAt});
}

std::optional<Organization> findOrganization(Transaction& transaction, const std::string& id) {
  return selectOrganization(transaction, "id = $1", {id});
}

std::optional<Organization> findManagingOrganization(Transaction& transaction) {
  return selectOrganization(transaction, "managing = 1", {});
}

std::vector<Organization> listOrganizations(Transaction& transaction, const std::string& after,
                                            size_t limit) {
  return selectOrganizations(transaction, "id > $1 ORDER BY id LIMIT $2",
                             {after, static_cast<int64_t>(limit)});
}

void insertUser(Transaction& transaction, const User& user) {
  if (selectUser(transaction, "organization_id = $1 AND email = $2",
                 {user.organizationId, user.email})) {
    throw Error(Code::Conflict, "the organization already has a user " + quote(user.email))
        .with("field", "email");
  }
  transaction.run(
      "INSERT INTO users (id, organization_id, email, role, created_at) "
      "VALUES ($1, $2, $3, $4, $5)",
      {user.id, user.organizationId, user.email, kRoleNames[user.role], user.createdAt});
}

std::optional<User> findUser(Transaction& transaction, const std::string& id) {
  return selectUser(transaction, "id = $1", {id});
}

std::optional<User> findFirstAdministrator(Transaction& transaction,
                                           const std::string& organizationId) {
  return selectUser(transaction, "organization_id = $1 AND role = $2",
                    {organizationId, kRoleNames[Role::OrganizationAdmin]});
}

void insertApiKey(Transaction& transaction, const ApiKey& key) {
  std::string surfaces;
  for (const Surface surface : key.surfaces) {
    if (!surfaces.empty()) surfaces += ',';
    surfaces += kSurfaceNames[surface];
  }
  transaction.run(
      "INSERT INTO api_keys (id, organization_id, user_id, name, secret_hash, surfaces, "
      "created_at) VALUES ($1, $2, $3, $4, $5, $6, $7)",
      {key.id, key.organizationId, key.userId, key.name, key.secretHash, surfaces, key.createdAt});
}

std::optional<ApiKey> findApiKey(Transaction& transaction, const std::string& secretHash) {
  const auto rows = transaction.run(
      "SELECT id, organization_id, user_id, name, surfaces, created_at FROM api_keys "
      "WHERE secret_hash = $1",
      {secretHash});
  if (rows.empty()) return std::nullopt;
  const Row& row = rows.front();
  ApiKey key{row[0].text(), row[1].text(), row[2].optionalText(), row[3].text(), secretHash, {},
             row[5].time()};
  for (const std::string_view name : split(row[4].text(), ',')) {
    key.surfaces.insert(kSurfaceNames.find(name).value());
  }
  return key;
}

}  // namespace sandlot::store
