#pragma once

#include "api/routes.h"

namespace sandlot::api::e2b {

// E2B's, on the management listener.
Router managementRoutes();

}  // namespace sandlot::api::e2b
