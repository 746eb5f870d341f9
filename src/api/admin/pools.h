#pragma once

#include "api/routes.h"

namespace sandlot::api::admin {

void addPoolRoutes(Router& router);

}  // namespace sandlot::api::admin
