#include "api/auth/visit.h"

#include <fmt/format.h>

#include "api/auth/route_rights.h"
#include "api/e2b/destination.h"
#include "api/metrics/metrics.h"
#include "base/text.h"
#include "control/tenancy/audit_log.h"
#include "control/tenancy/rate_limits.h"
#include "http/budget.h"

namespace sandlot::api {
namespace {

constexpr size_t kMaxAuditedTextBytes = 256;
constexpr size_t kMaxAuditedTargets = 128;
constexpr int64_t kRefusalsPerMinute = 60;

// Where answers name what a request has made. Nothing else is taken from them.
constexpr std::string_view kMadeIdFields[] = {
    "id",     "sandbox_id", "sandboxID",  "operation_id", "session_id", "build_id",
    "job_id", "buildID",    "snapshotID", "templateID",   "secretID",   "credential_reference_id"};

std::string auditedText(std::string_view text) {
  std::string kept = validUtf8(text.substr(0, kMaxAuditedTextBytes));
  std::erase(kept, '\0');
  return kept;
}

// A sandbox is found under its native id, whichever API was used.
void addAuditTarget(std::vector<std::string>& targets, std::string_view text) {
  std::string target = e2b::fromE2bId(text);
  if (target.empty()) target = auditedText(text);
  if (targets.size() < kMaxAuditedTargets && std::ranges::count(targets, target) == 0) {
    targets.push_back(std::move(target));
  }
}

void addMadeIds(std::vector<std::string>& targets, const json::value& answer) {
  if (answer.is_array()) {
    for (const json::value& item : answer.get_array()) addMadeIds(targets, item);
  }
  if (!answer.is_object()) return;
  for (const std::string_view name : kMadeIdFields) {
    const json::value* id = answer.get_object().if_contains(name);
    if (id != nullptr && id->is_string()) addAuditTarget(targets, id->get_string());
  }
  for (const std::string_view name : {"api_key", "sandbox"}) {
    if (const auto* inner = answer.get_object().if_contains(name)) addMadeIds(targets, *inner);
  }
}

}  // namespace

Task<> Visit::authenticate(std::string key, store::Surface surface) {
  principal_ = co_await services_.tenants.identify(std::move(key));
  try {
    principal_->requireOpens(surface);
  } catch (const Error&) {
    // Each such refusal is audited, so it has a rate of its own.
    services_.tenants.rateLimits().admit(principal_->key.id, kRefusalsPerMinute,
                                         Deadline::clock::now());
    throw;
  }
  const store::Organization& organization = principal_->organization;
  exchange_.holding()->setOwner(organization.id);
  // An operator must always be able to lift a limit.
  const bool exempt = principal_->operates() && route_ != nullptr &&
                      (route_->needs == Needs::Operator || route_->needs == Needs::Administrator);
  if (const auto limit = organization.quota.requestsPerMinute; limit && !exempt) {
    services_.tenants.rateLimits().admit(organization.id, *limit, Deadline::clock::now());
  }
}

void Visit::follow(const Route& route, const std::map<std::string, std::string>& parameters) {
  noteRoute(exchange_, route.pattern);
  route_ = &route;
  parameters_ = parameters;
}

control::Caller Visit::authorize() const {
  const control::Principal& who = principal();
  if (route_->needs == Needs::User && !who.user) {
    throw Error(Code::Forbidden,
                "the API key is tied to no user, so it may only read; use a key with a user_id");
  }
  if (route_->needs == Needs::Administrator && !who.administers()) {
    throw Error(Code::Forbidden, "only a user with the role organization_admin may do this");
  }
  if (route_->needs == Needs::Operator && !who.operates()) {
    throw Error(Code::Forbidden, "only an administrator of the managing organization may do this");
  }
  auth::requireScope(who.key.scopes, *route_);
  const bool mayChange = who.user && auth::allowsChanges(who.key.scopes, *route_);
  return {who.organization.id, mayChange ? who.user->id : "", who.operates()};
}

void Visit::isLogin(std::optional<store::User> user) {
  isLogin_ = true;
  loginUser_ = std::move(user);
}

// Strangers and floods are left out, or anybody could fill the log. A request for a sandbox that
// has moved is repeated on its new node.
bool Visit::belongsInAuditLog() const {
  if (failure_ && (failure_->code() == Code::RateLimited || store::isMovedAway(*failure_))) {
    return false;
  }
  return (principal_ || isLogin_) && route_ != nullptr && auth::isAudited(*route_);
}

void Visit::finish(const Reply& reply, const std::string& requestId) {
  if (failure_ && !failure_->detail(control::kRetryAfter).empty()) {
    exchange_.responseHeaders().set("Retry-After", failure_->detail(control::kRetryAfter));
  }
  if (!belongsInAuditLog()) return;
  store::AuditEvent event{.action = fmt::format("{} {}", route_->method, route_->pattern),
                          .status = reply.status != 0 ? reply.status : exchange_.status(),
                          .errorCode = std::string(failure_ ? kCodeNames[failure_->code()] : ""),
                          .requestId = requestId,
                          .address = exchange_.peer().host,
                          .forwardedFor = auditedText(fmt::to_string(fmt::join(
                              exchange_.request().headers.list("X-Forwarded-For"), ", ")))};
  if (const auto& user = principal_ ? principal_->user : loginUser_) {
    event.organizationId = user->organizationId;
    event.userId = user->id;
    event.email = user->email;
  }
  if (principal_) {
    event.organizationId = principal_->organization.id;
    event.keyId = principal_->key.id;
  }
  if (!organizationId_.empty()) event.organizationId = organizationId_;
  for (const auto& [name, value] : parameters_) addAuditTarget(event.targets, value);
  if (!failure_ && reply.contentType == kJson) {
    json::error_code ignored;
    addMadeIds(event.targets, json::parse(reply.body, ignored));
  }
  services_.tenants.audit().record(std::move(event));
}

}  // namespace sandlot::api
