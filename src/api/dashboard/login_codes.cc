#include "api/dashboard/login_codes.h"

#include "api/auth/visit.h"
#include "api/json_reader.h"
#include "control/tenancy/login_codes.h"

namespace sandlot::api::dashboard {
namespace {

constexpr size_t kMaxCodeBytes = 256;
constexpr size_t kMaxCodeBodyBytes = 16 << 10;

Reply secretReply(const Call& call, int status, std::string_view field,
                  const control::IssuedKey& issued) {
  call.exchange.responseHeaders().set("Cache-Control", "no-store");
  return jsonReply(status,
                   {{field, issued.secret}, {"expires_at", timeOrNull(issued.key.expiresAt)}});
}

Task<Reply> issueCode(const Call& call) {
  const auto code =
      co_await control::issueLoginCode(*call.services.database, call.visit->principal());
  co_return secretReply(call, 201, "code", code);
}

Task<Reply> redeemCode(const Call& call) {
  const json::value body = co_await call.readJson(kMaxCodeBodyBytes);
  const std::string code = Field(body)["code"].text(kMaxCodeBytes);
  const auto login = co_await control::redeemLoginCode(*call.services.database, code);
  const control::Principal principal = co_await call.services.tenants.identify(login.secret);
  call.visit->isLogin(principal);
  co_return secretReply(call, 200, "token", login);
}

// clang-format off
constexpr Route kCodeRoutes[] = {
    {"POST", "/auth/v1/login-codes",        Needs::User,    IdempotencyKey::Unused, issueCode},
    {"POST", "/auth/v1/login-codes:redeem", Needs::Nothing, IdempotencyKey::Unused, redeemCode},
};
// clang-format on

}  // namespace

void addLoginCodeRoutes(Router& router) { addRoutes(router, kCodeRoutes); }

}  // namespace sandlot::api::dashboard
