#pragma once

#include "api/routes.h"

namespace sandlot::api {

// Native and admin.
void addTemplateRoutes(Router& router);
void addE2bTemplateRoutes(Router& router);

}  // namespace sandlot::api
