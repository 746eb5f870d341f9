#include "api/admin/handlers.h"
#include "api/admin/tenant_records.h"
#include "api/auth/visit.h"
#include "api/paging.h"
#include "control/tenancy/directory.h"
#include "control/tenancy/quotas.h"

namespace sandlot::api::admin {
namespace organizations {
namespace {

constexpr int64_t kMaxLimit = 1'000'000'000'000;

struct LimitField {
  std::string_view name;
  std::optional<int64_t> store::Quota::* member;
  int64_t least;
};

constexpr LimitField kLimitFields[] = {
    {"sandboxes", &store::Quota::sandboxes, 0},
    {"running_sandboxes", &store::Quota::running, 0},
    {"vcpu", &store::Quota::vcpus, 0},
    {"memory_mib", &store::Quota::memoryMib, 0},
    {"requests_per_minute", &store::Quota::requestsPerMinute, 1}};

control::Directory& directoryOf(const Call& call) { return call.services.tenants.directory(); }

Task<Reply> create(const Call& call) {
  const json::value document = co_await call.readJson();
  const Field body(document);
  body.allowOnly({"name"});
  const std::string name = body["name"].nonEmptyText(kMaxTenantNameBytes);
  const auto organization = co_await directoryOf(call).createOrganization(name);
  call.visit->concerns(organization.id);
  co_return jsonReply(201, describeOrganization(organization));
}

Task<Reply> list(const Call& call) {
  Page page(call, "organizations");
  const auto found = co_await directoryOf(call).organizations(page.after(), page.wanted());
  for (const auto& each : found) page.add(each.id, describeOrganization(each));
  co_return page.finish();
}

Task<store::Organization> find(const Call& call) {
  return directoryOf(call).organization(call.visit->principal(), organizationInPath(call));
}

Task<Reply> show(const Call& call) {
  const store::Organization organization = co_await find(call);
  co_return jsonReply(200, describeOrganization(organization));
}

Task<Reply> update(const Call& call) {
  const std::string id = organizationInPath(call);
  const json::value document = co_await call.readJson();
  const Field body(document);
  body.allowOnly({"name", "disabled"});
  std::optional<std::string> name;
  std::optional<bool> disabled;
  if (body["name"]) name = body["name"].nonEmptyText(kMaxTenantNameBytes);
  if (body["disabled"]) disabled = body["disabled"].boolean();
  const std::function change = [&](store::Organization& organization) {
    organization.name = name.value_or(organization.name);
    organization.disabled = disabled.value_or(organization.disabled);
  };
  const auto organization = co_await directoryOf(call).updateOrganization(id, change);
  co_return jsonReply(200, describeOrganization(organization));
}

Task<Reply> erase(const Call& call) {
  co_await directoryOf(call).deleteOrganization(organizationInPath(call));
  co_return Reply{204};
}

Task<Reply> quotaReply(const Call& call, const store::Organization& organization) {
  const control::QuotaUsage usage = co_await directoryOf(call).usage(organization.id);
  json::object answer{{"org_id", organization.id}};
  for (const LimitField& field : kLimitFields) {
    answer[field.name] = orNull(organization.quota.*field.member);
  }
  answer["usage"] = json::object{{"sandboxes", usage.sandboxes},
                                 {"running_sandboxes", usage.running},
                                 {"vcpu", usage.vcpus},
                                 {"memory_mib", usage.memoryMib}};
  co_return jsonReply(200, answer);
}

Task<Reply> showQuota(const Call& call) {
  const store::Organization organization = co_await find(call);
  co_return co_await quotaReply(call, organization);
}

// Null lifts a limit, and one that is left out stays.
Task<Reply> updateQuota(const Call& call) {
  const std::string id = organizationInPath(call);
  const json::value document = co_await call.readJson();
  const Field body(document);
  body.allowOnly({"sandboxes", "running_sandboxes", "vcpu", "memory_mib", "requests_per_minute"});
  store::Quota given;
  for (const LimitField& field : kLimitFields) {
    if (body[field.name]) given.*field.member = body[field.name].integer(field.least, kMaxLimit);
  }
  const std::function change = [&](store::Organization& organization) {
    for (const LimitField& field : kLimitFields) {
      if (!document.as_object().contains(field.name)) continue;
      organization.quota.*field.member = given.*field.member;
    }
  };
  const auto organization = co_await directoryOf(call).updateOrganization(id, change);
  co_return co_await quotaReply(call, organization);
}

using enum Needs;
using enum IdempotencyKey;

// clang-format off
constexpr Route kRoutes[] = {
    {"POST",   "/admin/api/v1/orgs",            Operator,      Unused, create},
    {"GET",    "/admin/api/v1/orgs",            Operator,      Unused, list},
    {"GET",    "/admin/api/v1/orgs/{id}",       Administrator, Unused, show},
    {"PATCH",  "/admin/api/v1/orgs/{id}",       Operator,      Unused, update},
    {"DELETE", "/admin/api/v1/orgs/{id}",       Operator,      Unused, erase},
    {"GET",    "/admin/api/v1/orgs/{id}/quota", Administrator, Unused, showQuota},
    {"PATCH",  "/admin/api/v1/orgs/{id}/quota", Operator,      Unused, updateQuota},
};
// clang-format on

}  // namespace
}  // namespace organizations

void addOrganizationRoutes(Router& router) { addRoutes(router, organizations::kRoutes); }

std::string organizationInPath(const Call& call) {
  std::string id = call.id("id", "org_");
  if (call.visit->principal().manages(id)) call.visit->concerns(id);
  return id;
}

}  // namespace sandlot::api::admin
