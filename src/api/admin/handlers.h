#pragma once

#include "api/call.h"

namespace sandlot::api::admin {

Task<Reply> createOrganization(const Call& call);
Task<Reply> listOrganizations(const Call& call);
Task<Reply> createUser(const Call& call);
Task<Reply> createKey(const Call& call);

}  // namespace sandlot::api::admin
