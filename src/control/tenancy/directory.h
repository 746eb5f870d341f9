#pragma once

#include "control/tenancy/principal.h"

namespace sandlot::control {

struct QuotaUsage;

// Organizations, their users and their API keys. Whatever `by` does not manage is Code::NotFound,
// as if it did not exist. Methods without it are for operators. Lists are oldest first, after the
// id `after`.
class Directory {
 public:
  explicit Directory(store::Database& database) : database_(database) {}

  Task<store::Organization> createOrganization(std::string name);
  Task<std::vector<store::Organization>> organizations(std::string after, size_t limit);
  Task<store::Organization> organization(const Principal& by, std::string id);
  Task<QuotaUsage> usage(std::string id);
  // `change` runs off the loop, and maybe more than once.
  Task<store::Organization> updateOrganization(
      std::string id, const std::function<void(store::Organization&)>& change);
  // Code::FailedPrecondition while it has sandboxes, snapshots, templates or secrets.
  Task<> deleteOrganization(std::string id);

  // Gives it its id and time.
  Task<store::User> createUser(const Principal& by, store::User user);
  Task<std::vector<store::User>> users(const Principal& by, std::string organizationId,
                                       std::string after, size_t limit);
  Task<store::User> user(const Principal& by, std::string id);
  // These two are Code::FailedPrecondition if no operator would be left.
  Task<store::User> setRole(const Principal& by, std::string id, store::Role role);
  Task<store::User> removeUser(const Principal& by, std::string id);
  // Also for the user themselves. It ends their logins, except that of `by`.
  Task<store::User> setPassword(const Principal& by, std::string id, std::string passwordHash);

  // Gives it its id, secret and time.
  Task<IssuedKey> createKey(const Principal& by, store::ApiKey key);
  // A key for both APIs, of the oldest administrator, in place of the last such key.
  Task<IssuedKey> replaceMasterKey(const Principal& by, std::string organizationId);
  Task<std::vector<store::ApiKey>> keys(const Principal& by, std::string organizationId,
                                        std::string after, size_t limit);
  Task<store::ApiKey> revokeKey(const Principal& by, std::string organizationId, std::string id);
  // A new key of the oldest operator, for whoever can open the database itself.
  Task<IssuedKey> recoverAccess();

 private:
  store::Database& database_;
};

}  // namespace sandlot::control
