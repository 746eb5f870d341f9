#pragma once

#include <set>

#include "store/database.h"

namespace sandlot::store {

enum class Role { OrganizationAdmin, Member };
inline constexpr auto kRoleNames = enumNames<Role>("organization_admin", "member");

// The APIs that a key may open. "ecw" is SPACE's name for the E2B-compatible one.
enum class Surface { Native, E2b };
inline constexpr auto kSurfaceNames = enumNames<Surface>("native", "ecw");

struct Organization {
  std::string id;
  std::string name;
  bool managing = false;  // Its administrators run the platform.
  Time createdAt;
};

struct User {
  std::string id;
  std::string organizationId;
  std::string email;
  Role role = Role::Member;
  Time createdAt;
};

struct ApiKey {
  std::string id;
  std::string organizationId;
  std::optional<std::string> userId;
  std::string name;
  std::string secretHash;
  std::set<Surface> surfaces;
  Time createdAt;
};

// A name that is taken is Code::Conflict.
void insertOrganization(Transaction& transaction, const Organization& organization);
std::optional<Organization> findOrganization(Transaction& transaction, const std::string& id);
std::optional<Organization> findManagingOrganization(Transaction& transaction);
// Oldest first, beginning after the id `after`.
std::vector<Organization> listOrganizations(Transaction& transaction, const std::string& after,
                                            size_t limit);

// An address that the organization already has is Code::Conflict.
void insertUser(Transaction& transaction, const User& user);
std::optional<User> findUser(Transaction& transaction, const std::string& id);
std::optional<User> findFirstAdministrator(Transaction& transaction,
                                           const std::string& organizationId);

void insertApiKey(Transaction& transaction, const ApiKey& key);
std::optional<ApiKey> findApiKey(Transaction& transaction, const std::string& secretHash);

}  // namespace sandlot::store
