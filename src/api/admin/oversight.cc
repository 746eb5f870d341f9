#include <fmt/format.h>

#include "api/admin/handlers.h"
#include "api/auth/visit.h"
#include "api/native/handlers.h"
#include "api/paging.h"
#include "base/ids.h"
#include "base/text.h"
#include "control/tenancy/audit_log.h"
#include "control/tenancy/overview.h"

namespace sandlot::api::admin {
namespace oversight {
namespace {

using store::Action;

enum class Outcome { Succeeded, Failed };
constexpr auto kOutcomeNames = enumNames<Outcome>("succeeded", "failed");

// Empty if the query lacks it. `read` gives nothing for a value that is not as `expected` says.
template <typename Read>
auto readFilter(const Call& call, std::string_view name, std::string_view expected, Read read) {
  const auto text = call.exchange.target().parameter(name);
  decltype(read(*text)) value;
  if (text) value = read(*text);
  if (value || !text) return value;
  throw Error(Code::InvalidRequest,
              fmt::format("{} is {}, and must be {}", name, quote(*text), expected))
      .with("field", name);
}

std::optional<std::string> idFilter(const Call& call, std::string_view name,
                                    std::string_view prefix) {
  return readFilter(call, name, fmt::format("{} and a UUID", prefix), [&](std::string_view text) {
    return isId(text, prefix) ? std::optional<std::string>(text) : std::nullopt;
  });
}

std::optional<std::string> textFilter(const Call& call, std::string_view name) {
  return readFilter(call, name, "UTF-8 text without NUL", [](std::string_view text) {
    const bool fits = validUtf8(text) == text && text.find('\0') == std::string_view::npos;
    return fits ? std::optional<std::string>(text) : std::nullopt;
  });
}

template <typename Enum, size_t Count>
std::optional<Enum> choiceFilter(const Call& call, std::string_view name,
                                 const EnumNames<Enum, Count>& names) {
  return readFilter(call, name, fmt::format("one of {}", fmt::join(names.names, ", ")),
                    [&](std::string_view text) { return names.find(text); });
}

json::object describe(const Call& call, const store::Sandbox& sandbox) {
  json::object record = native::describeSandbox(call.services, sandbox);
  record["org_id"] = sandbox.organizationId;
  return record;
}

json::object describe(const store::Operation& operation) {
  json::object record = native::describeOperation(operation);
  record["org_id"] = operation.organizationId;
  return record;
}

json::object describe(const store::AuditEvent& event) {
  return {{"id", event.id},
          {"org_id", textOrNull(event.organizationId)},
          {"user_id", textOrNull(event.userId)},
          {"email", textOrNull(event.email)},
          {"key_id", textOrNull(event.keyId)},
          {"action", event.action},
          {"targets", json::value_from(event.targets)},
          {"status", event.status},
          {"error_code", textOrNull(event.errorCode)},
          {"request_id", textOrNull(event.requestId)},
          {"address", textOrNull(event.address)},
          {"forwarded_for", textOrNull(event.forwardedFor)},
          {"created_at", formatTime(event.createdAt)}};
}

Task<Reply> listSandboxes(const Call& call) {
  Page page(call, "all sandboxes");
  const control::OverviewFilter filter{.organizationId = idFilter(call, "org_id", "org_"),
                                       .state = choiceFilter(call, "state", store::kStateNames)};
  const auto found =
      co_await call.services.tenants.overview().sandboxes(filter, page.after(), page.wanted());
  for (const store::Sandbox& sandbox : found) {
    if (!page.add(sandbox.id, describe(call, sandbox))) break;
  }
  co_return page.finish();
}

Task<Reply> showSandbox(const Call& call) {
  const auto sandbox = co_await call.services.tenants.overview().sandbox(call.sandboxId());
  co_return jsonReply(200, describe(call, sandbox));
}

Task<Reply> forceAction(const Call& call, Action action) {
  const auto sandbox = co_await call.services.tenants.overview().sandbox(call.sandboxId());
  call.visit->concerns(sandbox.organizationId);
  Call asOwner = call;
  asOwner.caller.organizationId = sandbox.organizationId;
  co_return co_await native::submitAction(asOwner, action);
}

template <Action action>
Task<Reply> force(const Call& call) {
  return forceAction(call, action);
}

Task<Reply> listOperations(const Call& call) {
  Page page(call, "all operations");
  const control::OverviewFilter filter{.organizationId = idFilter(call, "org_id", "org_"),
                                       .sandboxId = idFilter(call, "sandbox_id", "sbx_")};
  const auto found =
      co_await call.services.tenants.overview().operations(filter, page.after(), page.wanted());
  for (const store::Operation& operation : found) page.add(operation.id, describe(operation));
  co_return page.finish();
}

Task<Reply> showOperation(const Call& call) {
  const std::string id = call.id("id", "op_");
  store::Operation operation = co_await call.services.tenants.overview().operation(id);
  const control::Caller owner{operation.organizationId};
  operation = co_await call.services.sandboxes.operation(owner, id, call.preferredDeadline());
  co_return jsonReply(200, describe(operation));
}

store::AuditFilter readAuditFilter(const Call& call) {
  store::AuditFilter filter{.organizationId = idFilter(call, "org_id", "org_"),
                            .userId = idFilter(call, "user_id", "usr_"),
                            .keyId = textFilter(call, "key_id"),
                            .target = textFilter(call, "target"),
                            .since = readFilter(call, "since", "an RFC 3339 time", parseTime),
                            .until = readFilter(call, "until", "an RFC 3339 time", parseTime)};
  if (const auto outcome = choiceFilter(call, "outcome", kOutcomeNames)) {
    filter.failed = outcome == Outcome::Failed;
  }
  const control::Principal& by = call.visit->principal();
  if (!filter.organizationId && !by.operates()) filter.organizationId = by.organization.id;
  if (filter.organizationId && !by.manages(*filter.organizationId)) {
    throw Error(Code::NotFound, "there is no organization " + *filter.organizationId);
  }
  return filter;
}

Task<Reply> listAuditEvents(const Call& call) {
  Page page(call, "audit events");
  const store::AuditFilter filter = readAuditFilter(call);
  const auto found =
      co_await call.services.tenants.audit().list(filter, page.after(), page.wanted());
  for (const store::AuditEvent& event : found) page.add(event.id, describe(event));
  co_return page.finish();
}

using enum Needs;
using enum IdempotencyKey;

// clang-format off
constexpr Route kRoutes[] = {
    {"GET",  "/admin/api/v1/sandboxes",                    Operator,      Unused,   listSandboxes},
    {"GET",  "/admin/api/v1/sandboxes/{id}",               Operator,      Unused,   showSandbox},
    {"POST", "/admin/api/v1/sandboxes/{id}:force-pause",   Operator,      Optional, force<Action::Pause>},
    {"POST", "/admin/api/v1/sandboxes/{id}:force-resume",  Operator,      Optional, force<Action::Resume>},
    {"POST", "/admin/api/v1/sandboxes/{id}:force-suspend", Operator,      Optional, force<Action::Suspend>},
    {"POST", "/admin/api/v1/sandboxes/{id}:force-restore", Operator,      Optional, force<Action::Restore>},
    {"POST", "/admin/api/v1/sandboxes/{id}:force-wake",    Operator,      Optional, force<Action::Wake>},
    {"POST", "/admin/api/v1/sandboxes/{id}:force-stop",    Operator,      Optional, force<Action::Stop>},
    {"POST", "/admin/api/v1/sandboxes/{id}:force-kill",    Operator,      Optional, force<Action::Kill>},
    {"POST", "/admin/api/v1/sandboxes/{id}:force-start",   Operator,      Optional, force<Action::Start>},
    {"POST", "/admin/api/v1/sandboxes/{id}:force-delete",  Operator,      Optional, force<Action::Delete>},
    {"GET",  "/admin/api/v1/operations",                   Operator,      Unused,   listOperations},
    {"GET",  "/admin/api/v1/operations/{id}",              Operator,      Unused,   showOperation},
    {"GET",  "/admin/api/v1/audit-events",                 Administrator, Unused,   listAuditEvents},
};
// clang-format on

}  // namespace
}  // namespace oversight

void addOversightRoutes(Router& router) { addRoutes(router, oversight::kRoutes); }

}  // namespace sandlot::api::admin
