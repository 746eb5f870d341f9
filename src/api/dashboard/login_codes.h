#pragma once

#include "api/routes.h"

namespace sandlot::api::dashboard {

void addLoginCodeRoutes(Router& router);

}  // namespace sandlot::api::dashboard
