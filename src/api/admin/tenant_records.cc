#include "api/admin/tenant_records.h"

#include "api/call.h"

namespace sandlot::api::admin {
namespace {

template <typename Enum, size_t Count>
json::value namesOfRights(const EnumNames<Enum, Count>& names, const std::set<Enum>& values) {
  json::array all;
  for (const Enum value : values) all.emplace_back(names[value]);
  return all;
}

}  // namespace

json::object describeOrganization(const store::Organization& organization) {
  return {{"id", organization.id},
          {"name", organization.name},
          {"managing", organization.managing},
          {"disabled", organization.disabled},
          {"created_at", formatTime(organization.createdAt)}};
}

json::object describeUser(const store::User& user) {
  return {{"id", user.id},
          {"org_id", user.organizationId},
          {"email", user.email},
          {"role", store::kRoleNames[user.role]},
          {"has_password", user.passwordHash.has_value()},
          {"created_at", formatTime(user.createdAt)}};
}

json::object describeKey(const store::ApiKey& key) {
  return {{"id", key.id},
          {"org_id", key.organizationId},
          {"user_id", orNull(key.userId)},
          {"name", key.name},
          {"master", key.kind == store::KeyKind::Master},
          {"allowed_surfaces", namesOfRights(store::kSurfaceNames, key.surfaces)},
          {"scopes", key.scopes ? namesOfRights(store::kScopeNames, *key.scopes) : json::value()},
          {"created_at", formatTime(key.createdAt)},
          {"expires_at", timeOrNull(key.expiresAt)},
          {"revoked_at", timeOrNull(key.revokedAt)}};
}

}  // namespace sandlot::api::admin
