#include "api/admin/handlers.h"
#include "api/admin/tenant_records.h"
#include "api/auth/visit.h"
#include "api/paging.h"
#include "control/tenancy/directory.h"
#include "control/tenancy/logins.h"

namespace sandlot::api::admin {
namespace users {
namespace {

constexpr size_t kMinPasswordBytes = 8;

std::string readEmail(const Field& field) {
  std::string email = field.text(kMaxEmailBytes);
  const size_t at = email.rfind('@');
  if (at == 0 || at == std::string::npos || at + 1 == email.size() ||
      std::ranges::any_of(email, [](unsigned char letter) { return letter <= ' '; })) {
    field.refuse("must be an address of the form name@domain");
  }
  return email;
}

std::string readNewPassword(const Field& field) {
  std::string password = field.text(kMaxPasswordBytes);
  if (password.size() < kMinPasswordBytes) field.refuse("must be at least 8 bytes long");
  return password;
}

Task<Reply> create(const Call& call) {
  store::User user{.organizationId = organizationInPath(call)};
  const json::value document = co_await call.readJson();
  const Field body(document);
  body.allowOnly({"email", "role", "password"});
  user.email = readEmail(body["email"]);
  user.role = body["role"].choice(store::kRoleNames);
  if (body["password"]) {
    const std::string password = readNewPassword(body["password"]);
    user.passwordHash = co_await call.services.tenants.logins().hash(password);
  }
  user = co_await call.services.tenants.directory().createUser(call.visit->principal(), user);
  co_return jsonReply(201, describeUser(user));
}

Task<Reply> list(const Call& call) {
  const std::string id = organizationInPath(call);
  Page page(call, id + "/users");
  const auto found = co_await call.services.tenants.directory().users(call.visit->principal(), id,
                                                                      page.after(), page.wanted());
  for (const store::User& user : found) page.add(user.id, describeUser(user));
  co_return page.finish();
}

Task<store::User> find(const Call& call) {
  const std::string id = call.id("id", "usr_");
  store::User user = co_await call.services.tenants.directory().user(call.visit->principal(), id);
  call.visit->concerns(user.organizationId);
  co_return user;
}

Task<Reply> show(const Call& call) {
  const store::User user = co_await find(call);
  co_return jsonReply(200, describeUser(user));
}

Task<Reply> setRole(const Call& call) {
  store::User user = co_await find(call);
  const json::value document = co_await call.readJson();
  const Field body(document);
  body.allowOnly({"role"});
  const store::Role role = body["role"].choice(store::kRoleNames);
  user = co_await call.services.tenants.directory().setRole(call.visit->principal(), user.id, role);
  co_return jsonReply(200, describeUser(user));
}

Task<> requireCurrentPassword(const Call& call, const store::User& user, const Field& field) {
  const control::Credentials credentials{user.email, user.organizationId,
                                         field.text(kMaxPasswordBytes), call.exchange.peer().host};
  const control::PasswordCheck check = co_await call.services.tenants.logins().check(credentials);
  if (check.matches) co_return;
  throw Error(Code::Forbidden, "current_password is wrong; an administrator can set a new one")
      .with("field", "current_password");
}

Task<Reply> setPassword(const Call& call) {
  const control::Principal& by = call.visit->principal();
  const store::User user = co_await find(call);
  const json::value document = co_await call.readJson();
  const Field body(document);
  body.allowOnly({"password", "current_password"});
  const std::string password = readNewPassword(body["password"]);
  const Field current = body["current_password"];
  if (current || !by.administers()) co_await requireCurrentPassword(call, user, current);
  const std::string hash = co_await call.services.tenants.logins().hash(password);
  co_await call.services.tenants.directory().setPassword(by, user.id, hash);
  co_return Reply{204};
}

Task<Reply> erase(const Call& call) {
  const store::User user = co_await find(call);
  co_await call.services.tenants.directory().removeUser(call.visit->principal(), user.id);
  co_return Reply{204};
}

using enum Needs;
using enum IdempotencyKey;

// clang-format off
constexpr Route kRoutes[] = {
    {"POST",   "/admin/api/v1/orgs/{id}/users",     Administrator, Unused, create},
    {"GET",    "/admin/api/v1/orgs/{id}/users",     Administrator, Unused, list},
    {"GET",    "/admin/api/v1/users/{id}",          Administrator, Unused, show},
    {"DELETE", "/admin/api/v1/users/{id}",          Administrator, Unused, erase},
    {"PUT",    "/admin/api/v1/users/{id}/role",     Administrator, Unused, setRole},
    {"PUT",    "/admin/api/v1/users/{id}/password", User,          Unused, setPassword},
};
// clang-format on

}  // namespace
}  // namespace users

void addUserRoutes(Router& router) { addRoutes(router, users::kRoutes); }

}  // namespace sandlot::api::admin
