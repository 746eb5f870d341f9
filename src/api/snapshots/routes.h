#pragma once

#include "api/routes.h"

namespace sandlot::api::snapshots {

void addNativeRoutes(Router& router);
void addE2bRoutes(Router& router);

}  // namespace sandlot::api::snapshots
