#pragma once

#include "control/caller.h"
#include "store/idempotency.h"
#include "store/tenants.h"

namespace sandlot::control {

using store::Surface;

// 64 hex digits, or for the E2B API "e2b_" and 40, which is the form that its SDKs insist on.
std::string newKeySecret(Surface surface);

// All that is stored of a key or a token. They are long and random, so a fast hash is enough.
std::string hashSecret(std::string_view secret);

struct IssuedKey {
  store::ApiKey key;
  std::string secret;  // Shown this once.
};

// Organizations, their users and their API keys.
class Tenants {
 public:
  explicit Tenants(store::Database& database) : database_(database) {}

  // An unknown key is Code::Unauthorized, and one for other surfaces Code::Forbidden.
  Task<Caller> authenticate(std::string key, Surface surface);

  // For a request that stores nothing else. Throws Code::IdempotencyConflict if the organization
  // has used the key for a different one.
  Task<> claimIdempotencyKey(Caller caller, store::IdempotencyKey key);

  // Makes the managing organization and its administrator if there is none, and gives that user
  // these keys unless they are known.
  Task<> ensureAdministrator(std::string nativeKey, std::string e2bKey);

  // The rest is for callers who operate the platform.
  Task<store::Organization> createOrganization(std::string name);
  // Oldest first, after the id `after`.
  Task<std::vector<store::Organization>> organizations(std::string after, size_t limit);
  Task<store::User> createUser(std::string organizationId, std::string email, store::Role role);
  Task<IssuedKey> createKey(std::string organizationId, std::string name,
                            std::set<Surface> surfaces, std::optional<std::string> userId);

 private:
  store::Database& database_;
};

}  // namespace sandlot::control
