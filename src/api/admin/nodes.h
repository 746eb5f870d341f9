#pragma once

#include "api/routes.h"

namespace sandlot::api::admin {

void addNodeRoutes(Router& router);

}  // namespace sandlot::api::admin
