#include "api/auth/logins.h"

#include "api/admin/tenant_records.h"
#include "api/auth/visit.h"
#include "api/refusal.h"
#include "control/tenancy/logins.h"

namespace sandlot::api::auth {
namespace {

constexpr size_t kMaxLoginBodyBytes = 16 << 10;

control::Credentials readCredentials(const Call& call, const Field& body) {
  const Field organization = body["org"];
  return {body["email"].nonEmptyText(admin::kMaxEmailBytes),
          organization.textOrEmpty(admin::kMaxTenantNameBytes),
          body["password"].text(admin::kMaxPasswordBytes), call.exchange.peer().host};
}

json::object describePrincipal(const control::Principal& principal) {
  return {{"user", principal.user ? json::value(admin::describeUser(*principal.user)) : nullptr},
          {"org", admin::describeOrganization(principal.organization)}};
}

Task<Reply> logIn(const Call& call) {
  const json::value body = co_await call.readJson(kMaxLoginBodyBytes);
  const control::Credentials credentials = readCredentials(call, Field(body));
  control::Logins& logins = call.services.tenants.logins();
  const control::PasswordCheck check = co_await logins.check(credentials);
  call.visit->isLogin(check.user);
  try {
    if (!check.matches) throw control::wrongCredentials();
    const control::Login login = co_await logins.open(*check.user);
    call.visit->isLogin(login.principal);
    json::object answer = describePrincipal(login.principal);
    answer["token"] = login.token;
    answer["expires_at"] = timeOrNull(login.principal.key.expiresAt);
    call.exchange.responseHeaders().set("Cache-Control", "no-store");
    co_return jsonReply(200, answer);
  } catch (const Error& error) {
    if (error.code() != Code::Unauthorized && error.code() != Code::Forbidden) throw;
    // SPACE's contract gives these two a form of their own.
    call.visit->fail(error);
    co_return jsonReply(Refusal::current().status(), {{"error", error.what()}});
  }
}

Task<Reply> describeCaller(const Call& call) {
  json::object answer = describePrincipal(call.visit->principal());
  answer["substrate"] = "space";
  co_return jsonReply(200, answer);
}

Task<Reply> logOut(const Call& call) {
  co_await call.services.tenants.logins().end(call.visit->principal());
  co_return Reply{204};
}

// clang-format off
constexpr Route kLoginRoutes[] = {
    {"POST",   "/auth/v1/sessions", Needs::Nothing, IdempotencyKey::Unused, logIn},
    {"GET",    "/auth/v1/me",       Needs::AnyKey,  IdempotencyKey::Unused, describeCaller},
    {"DELETE", "/auth/v1/session",  Needs::User,    IdempotencyKey::Unused, logOut},
};
// clang-format on

}  // namespace

void addLoginRoutes(Router& router) { addRoutes(router, kLoginRoutes); }

}  // namespace sandlot::api::auth
