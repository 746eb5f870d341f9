#pragma once

#include "store/api_keys.h"
#include "store/tenants.h"

namespace sandlot::control {

inline constexpr std::string_view kLoginTokenPrefix = "slt_";
inline constexpr const char* kLoginEnded =
    "the login has ended; log in again, as with `sandlot admin login`";

// Who stands behind a key or a login token.
struct Principal {
  store::ApiKey key;
  store::Organization organization;
  std::optional<store::User> user;

  bool administers() const { return user && user->role == store::Role::OrganizationAdmin; }
  bool operates() const { return administers() && organization.managing; }
  // Whether they may manage that organization's users and keys.
  bool manages(const std::string& organizationId) const {
    return operates() || (administers() && organizationId == organization.id);
  }

  // Throws Code::Unauthorized if the key is revoked or has expired, and Code::Forbidden if it is
  // for other surfaces or its organization is disabled.
  void requireOpens(store::Surface surface) const;
};

// A key with its secret, which is shown this once.
struct IssuedKey {
  store::ApiKey key;
  std::string secret;
};

void refuseIfDisabled(const store::Organization& organization);

}  // namespace sandlot::control
