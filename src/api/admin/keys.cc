#include "api/admin/handlers.h"
#include "api/admin/tenant_records.h"
#include "api/auth/visit.h"
#include "api/paging.h"
#include "control/tenancy/directory.h"

namespace sandlot::api::admin {
namespace keys {
namespace {

constexpr size_t kMaxRights = 16;

template <typename Enum, size_t Count>
std::set<Enum> readRights(const Field& field, const EnumNames<Enum, Count>& names) {
  std::set<Enum> rights;
  for (const Field& item : field.items(1, kMaxRights)) rights.insert(item.choice(names));
  return rights;
}

bool needsUser(store::Scope scope) {
  using enum store::Scope;
  return scope != ReadSandboxes && scope != ReadTemplates && scope != ReadSecrets;
}

store::ApiKey readKey(const Field& body) {
  body.allowOnly({"name", "allowed_surfaces", "user_id", "scopes", "expires_in"});
  store::ApiKey key{.name = body["name"].nonEmptyText(kMaxTenantNameBytes),
                    .surfaces = readRights(body["allowed_surfaces"], store::kSurfaceNames)};
  if (const Field field = body["user_id"]) key.userId = field.text(kMaxTenantNameBytes);
  if (const Field field = body["expires_in"]) key.expiresAt = now() + field.duration();
  if (const Field field = body["scopes"]) {
    key.scopes = readRights(field, store::kScopeNames);
    if (!key.userId && std::ranges::any_of(*key.scopes, needsUser)) {
      field.refuse("has more than a key with no user may do; give it a user_id");
    }
  }
  return key;
}

Reply issuedReply(const Call& call, const control::IssuedKey& issued) {
  call.exchange.responseHeaders().set("Cache-Control", "no-store");
  return jsonReply(201, {{"api_key", describeKey(issued.key)}, {"secret", issued.secret}});
}

Task<Reply> create(const Call& call) {
  const std::string id = organizationInPath(call);
  const json::value document = co_await call.readJson();
  store::ApiKey key = readKey(Field(document));
  key.organizationId = id;
  const auto issued =
      co_await call.services.tenants.directory().createKey(call.visit->principal(), key);
  co_return issuedReply(call, issued);
}

Task<Reply> replaceMaster(const Call& call) {
  const std::string id = organizationInPath(call);
  const auto issued =
      co_await call.services.tenants.directory().replaceMasterKey(call.visit->principal(), id);
  co_return issuedReply(call, issued);
}

Task<Reply> list(const Call& call) {
  const std::string id = organizationInPath(call);
  Page page(call, id + "/api-keys");
  const auto found = co_await call.services.tenants.directory().keys(call.visit->principal(), id,
                                                                     page.after(), page.wanted());
  for (const store::ApiKey& key : found) page.add(key.id, describeKey(key));
  co_return page.finish();
}

Task<Reply> revoke(const Call& call) {
  const std::string id = organizationInPath(call);
  const std::string keyId = call.id("key_id", "key_");
  const store::ApiKey key =
      co_await call.services.tenants.directory().revokeKey(call.visit->principal(), id, keyId);
  co_return jsonReply(200, describeKey(key));
}

using enum Needs;
using enum IdempotencyKey;

// clang-format off
constexpr Route kRoutes[] = {
    {"POST",   "/admin/api/v1/orgs/{id}/api-keys",          Administrator, Unused, create},
    {"GET",    "/admin/api/v1/orgs/{id}/api-keys",          Administrator, Unused, list},
    {"DELETE", "/admin/api/v1/orgs/{id}/api-keys/{key_id}", Administrator, Unused, revoke},
    {"POST",   "/admin/api/v1/orgs/{id}/master-key",        Administrator, Unused, replaceMaster},
};
// clang-format on

}  // namespace
}  // namespace keys

void addKeyRoutes(Router& router) { addRoutes(router, keys::kRoutes); }

}  // namespace sandlot::api::admin
