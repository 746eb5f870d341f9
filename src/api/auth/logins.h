#pragma once

#include "api/routes.h"

namespace sandlot::api::auth {

// Those under /auth/v1.
void addLoginRoutes(Router& router);

}  // namespace sandlot::api::auth
