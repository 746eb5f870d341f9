#include "control/tenancy/principal.h"

#include <fmt/format.h>

#include "base/text.h"

namespace sandlot::control {

void Principal::requireOpens(store::Surface surface) const {
  if (key.revokedAt || (key.expiresAt && *key.expiresAt <= now())) {
    if (key.kind == store::KeyKind::Login) throw Error(Code::Unauthorized, kLoginEnded);
    throw Error(Code::Unauthorized,
                fmt::format("the API key {}; ask an administrator for a new one",
                            key.revokedAt ? "was revoked" : "has expired"));
  }
  refuseIfDisabled(organization);
  if (!key.surfaces.contains(surface)) {
    throw Error(Code::Forbidden,
                fmt::format("the API key is not for this API; use one whose allowed_surfaces "
                            "include '{}'",
                            store::kSurfaceNames[surface]));
  }
}

void refuseIfDisabled(const store::Organization& organization) {
  if (!organization.disabled) return;
  throw Error(Code::Forbidden, fmt::format("the organization {} is disabled; ask an operator",
                                           quote(organization.name)))
      .with("reason", "organization_disabled");
}

}  // namespace sandlot::control
