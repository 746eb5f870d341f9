#pragma once

#include "api/json_reader.h"
#include "store/api_keys.h"
#include "store/tenants.h"

namespace sandlot::api::admin {

inline constexpr size_t kMaxTenantNameBytes = 256;
inline constexpr size_t kMaxEmailBytes = 254;
inline constexpr size_t kMaxPasswordBytes = 1024;

json::object describeOrganization(const store::Organization& organization);
json::object describeUser(const store::User& user);
json::object describeKey(const store::ApiKey& key);

}  // namespace sandlot::api::admin
