#pragma once

#include "store/database.h"

namespace sandlot::store {

enum class Role { OrganizationAdmin, Member };
inline constexpr auto kRoleNames = enumNames<Role>("organization_admin", "member");

// What is empty has no limit.
struct Quota {
  std::optional<int64_t> sandboxes;
  std::optional<int64_t> running;
  std::optional<int64_t> vcpus;
  std::optional<int64_t> memoryMib;
  std::optional<int64_t> requestsPerMinute;
};

struct Organization {
  std::string id;
  std::string name;
  bool managing = false;  // Its administrators run the platform.
  Time createdAt;
  bool disabled = false;
  Quota quota;
};

struct User {
  std::string id;
  std::string organizationId;
  std::string email;
  Role role = Role::Member;
  Time createdAt;
  std::optional<std::string> passwordHash;
};

// Inserts or replaces. A name that another has is Code::Conflict.
void saveOrganization(Transaction& transaction, const Organization& organization);
std::optional<Organization> findOrganization(Transaction& transaction, const std::string& id);
std::optional<Organization> findManagingOrganization(Transaction& transaction);
// Oldest first, beginning after the id `after`.
std::vector<Organization> listOrganizations(Transaction& transaction, const std::string& after,
                                            size_t limit);
// The kinds of thing that it still has, such as "sandboxes".
std::vector<std::string_view> possessionsOf(Transaction& transaction, const std::string& id);
// With its users and keys. Its name is free again.
void deleteOrganization(Transaction& transaction, const std::string& id);

// Inserts or replaces. An address that another in the organization has is Code::Conflict.
void saveUser(Transaction& transaction, const User& user);
std::optional<User> findUser(Transaction& transaction, const std::string& id);
// The oldest who has the address and a password. `organization` is an id, a name, or empty for any.
std::optional<User> findUserForLogin(Transaction& transaction, const std::string& email,
                                     const std::string& organization);
// Both oldest first.
std::vector<User> listUsers(Transaction& transaction, const std::string& organizationId,
                            const std::string& after, size_t limit);
std::vector<User> listAdministrators(Transaction& transaction, const std::string& organizationId,
                                     size_t limit);
// Revokes their keys, too.
void deleteUser(Transaction& transaction, const std::string& id);

}  // namespace sandlot::store
