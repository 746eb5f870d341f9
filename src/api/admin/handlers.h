#pragma once

#include "api/routes.h"

namespace sandlot::api::admin {

void addOrganizationRoutes(Router& router);
void addUserRoutes(Router& router);
void addKeyRoutes(Router& router);
// Sandboxes, operations and audit events, across organizations.
void addOversightRoutes(Router& router);

// The organization in the path. If the caller manages it, the audit log files the request there.
std::string organizationInPath(const Call& call);

}  // namespace sandlot::api::admin
