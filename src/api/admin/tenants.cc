#include "api/admin/handlers.h"
#include "api/json_reader.h"
#include "api/paging.h"

namespace sandlot::api::admin {
namespace {

constexpr size_t kMaxNameBytes = 256;
constexpr size_t kMaxEmailBytes = 254;
constexpr size_t kMaxSurfaces = 16;

json::object toJson(const store::Organization& organization) {
  return {{"id", organization.id},
          {"name", organization.name},
          {"created_at", formatTime(organization.createdAt)}};
}

json::object toJson(const store::User& user) {
  return {{"id", user.id},
          {"org_id", user.organizationId},
          {"email", user.email},
          {"role", store::kRoleNames[user.role]},
          {"created_at", formatTime(user.createdAt)}};
}

json::object toJson(const store::ApiKey& key) {
  json::array surfaces;
  for (const auto surface : key.surfaces) surfaces.emplace_back(store::kSurfaceNames[surface]);
  return {{"id", key.id},
          {"org_id", key.organizationId},
          {"user_id", orNull(key.userId)},
          {"name", key.name},
          {"allowed_surfaces", surfaces},
          {"created_at", formatTime(key.createdAt)}};
}

std::string readEmail(const Field& field) {
  std::string email = field.text(kMaxEmailBytes);
  const size_t at = email.rfind('@');
  if (at == 0 || at == std::string::npos || at + 1 == email.size() ||
      std::ranges::any_of(email, [](unsigned char letter) { return letter <= ' '; })) {
    field.refuse("must be an address of the form name@domain");
  }
  return email;
}

}  // namespace

Task<Reply> createOrganization(const Call& call) {
  const json::value document = co_await call.readJson();
  const Field body(document);
  body.allowOnly({"name"});
  const std::string name = body["name"].nonEmptyText(kMaxNameBytes);
  const auto organization = co_await call.services.tenants.createOrganization(name);
  co_return jsonReply(201, toJson(organization));
}

Task<Reply> listOrganizations(const Call& call) {
  Page page(call, "organizations");
  const auto found = co_await call.services.tenants.organizations(page.after(), page.wanted());
  for (const auto& organization : found) page.add(organization.id, toJson(organization));
  co_return page.finish();
}

Task<Reply> createUser(const Call& call) {
  const std::string organizationId = call.id("id", "org_");
  const json::value document = co_await call.readJson();
  const Field body(document);
  body.allowOnly({"email", "role"});
  const std::string email = readEmail(body["email"]);
  const store::Role role = body["role"].choice(store::kRoleNames);
  const auto user = co_await call.services.tenants.createUser(organizationId, email, role);
  co_return jsonReply(201, toJson(user));
}

Task<Reply> createKey(const Call& call) {
  const std::string organizationId = call.id("id", "org_");
  const json::value document = co_await call.readJson();
  const Field body(document);
  body.allowOnly({"name", "allowed_surfaces", "user_id"});
  const std::string name = body["name"].nonEmptyText(kMaxNameBytes);
  std::set<store::Surface> surfaces;
  for (const Field& item : body["allowed_surfaces"].items(1, kMaxSurfaces)) {
    surfaces.insert(item.choice(store::kSurfaceNames));
  }
  std::optional<std::string> userId;
  if (const Field field = body["user_id"]) userId = field.text(kMaxNameBytes);
  const auto issued =
      co_await call.services.tenants.createKey(organizationId, name, surfaces, userId);
  const json::object answer{{"api_key", toJson(issued.key)}, {"secret", issued.secret}};
  co_return jsonReply(201, answer);
}

}  // namespace sandlot::api::admin
