#pragma once

#include "api/routes.h"

namespace sandlot::api::secrets {

// Secrets, and SPACE's credential references.
void addSecretRoutes(Router& router);
void addE2bSecretRoutes(Router& router);

}  // namespace sandlot::api::secrets
