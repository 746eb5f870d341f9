#pragma once

#include "control/caller.h"
#include "store/idempotency.h"
#include "store/surface.h"

namespace sandlot::control {

using store::Surface;

// 64 hex digits, or for the E2B API "e2b_" and 40, which is the form that its SDKs insist on.
std::string newKeySecret(Surface surface);

// All that is stored of a key or a token. They are long and random, so a fast hash is enough.
std::string hashSecret(std::string_view secret);

// In control/tenancy/.
class AuditLog;
class Directory;
class Logins;
class Overview;
class RateLimits;
struct Principal;

// Organizations, their users and keys, and what they may do.
class Tenants {
 public:
  explicit Tenants(store::Database& database);
  ~Tenants();

  // Whose key or login token it is, even if it opens nothing any more. An unknown one is
  // Code::Unauthorized.
  Task<Principal> identify(std::string key);

  // For a request that stores nothing else. Throws Code::IdempotencyConflict if the organization
  // has used the key for a different one.
  Task<> claimIdempotencyKey(Caller caller, store::IdempotencyKey key);

  // Makes the managing organization and its administrator if there is none, and gives that user
  // these keys unless they are known, as revoked ones are. Returns the user.
  Task<Caller> ensureAdministrator(std::string nativeKey, std::string e2bKey);

  // Forgets expired logins and old audit events.
  Task<> purgeExpired();
  // Writes the audit events that still wait. A failure is logged.
  Task<> close();

  AuditLog& audit();
  Directory& directory();
  Logins& logins();
  Overview& overview();
  RateLimits& rateLimits();

 private:
  struct Parts;

  store::Database& database_;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sandlot::control
