#pragma once

#include "api/routes.h"

namespace sandlot::api {

// /metrics, for operators on the management listener.
void addMetricsRoutes(Router& router);

}  // namespace sandlot::api
