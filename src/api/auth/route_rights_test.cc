#include "api/auth/route_rights.h"

#include <gtest/gtest.h>

namespace sandlot::api::auth {
namespace {

using enum store::Scope;

bool scopesOpen(const Scopes& scopes, std::string_view method, std::string_view pattern,
                Needs needs) {
  try {
    requireScope(scopes, {method, pattern, needs});
    return true;
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Code::Forbidden);
    return false;
  }
}

TEST(RouteRights, ARouteOfNoKnownAreaIsClosedToNarrowedKeys) {
  const Scopes all = std::set{ReadSandboxes,  WriteSandboxes, ReadTemplates,
                              WriteTemplates, WriteSecrets,   ReadAdmin};
  EXPECT_FALSE(scopesOpen(all, "GET", "/v1/novelties", Needs::AnyKey));
  EXPECT_FALSE(scopesOpen(all, "POST", "/novelties", Needs::User));
  EXPECT_TRUE(scopesOpen(std::nullopt, "POST", "/novelties", Needs::User));
}

TEST(RouteRights, ReadingIsWhatAnyKeyMayDo) {
  const Scopes reader = std::set{ReadSandboxes, ReadAdmin};
  EXPECT_TRUE(scopesOpen(reader, "POST", "/v1/sandboxes/{id}/files:read", Needs::AnyKey));
  EXPECT_TRUE(scopesOpen(reader, "GET", "/v2/sandboxes", Needs::AnyKey));
  EXPECT_TRUE(scopesOpen(reader, "GET", "/admin/api/v1/nodes", Needs::Operator));
  EXPECT_FALSE(scopesOpen(reader, "GET", "/v1/sandboxes/{id}/sessions", Needs::User));
  EXPECT_FALSE(scopesOpen(reader, "POST", "/admin/api/v1/nodes/{id}:drain", Needs::Operator));
}

TEST(RouteRights, ANewChangeIsAuditedAndTrafficIsNot) {
  EXPECT_TRUE(isAudited({"POST", "/v1/novelties", Needs::User}));
  EXPECT_FALSE(isAudited({"GET", "/v1/novelties", Needs::User}));
  EXPECT_FALSE(isAudited({"POST", "/v1/sandboxes/{id}/files:write", Needs::User}));
}

}  // namespace
}  // namespace sandlot::api::auth
