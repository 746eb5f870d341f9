#include "api/auth/route_rights.h"

#include <fmt/format.h>

#include "base/text.h"

namespace sandlot::api::auth {
namespace {

using store::Scope;

struct ScopeArea {
  std::string_view root;
  Scope read;
  std::optional<Scope> write;
};

constexpr ScopeArea kScopeAreas[] = {
    {"sandboxes", Scope::ReadSandboxes, Scope::WriteSandboxes},
    {"operations", Scope::ReadSandboxes, Scope::WriteSandboxes},
    {"snapshots", Scope::ReadSandboxes, Scope::WriteSandboxes},
    {"templates", Scope::ReadTemplates, Scope::WriteTemplates},
    {"template-uploads", Scope::ReadTemplates, Scope::WriteTemplates},
    {"secrets", Scope::ReadSecrets, Scope::WriteSecrets},
    {"credential-references", Scope::ReadSecrets, Scope::WriteSecrets},
    {"admin", Scope::ReadAdmin, std::nullopt},
    {"metrics", Scope::ReadAdmin, std::nullopt},
};

// MCP's tools make requests of their own, to which the scopes apply.
constexpr std::string_view kOpenToEveryScope[] = {"/auth/v1/me", "/openapi-full.json", "/mcp"};

constexpr std::string_view kTrafficPatterns[] = {
    "/files",     "/archive",          "/template-uploads",  ":exec",
    "/commands",  "/process-sessions", "/terminal-sessions", "/file-watch-sessions",
    "/processes/"};

const ScopeArea* scopeAreaOf(const Route& route) {
  const auto segments = split(route.pattern.substr(1), '/');
  const bool versioned = segments.size() > 1 && segments[0].starts_with('v') &&
                         parseNumber<unsigned>(segments[0].substr(1));
  const auto* area = std::ranges::find(kScopeAreas, segments[versioned ? 1 : 0], &ScopeArea::root);
  return area == std::end(kScopeAreas) ? nullptr : area;
}

// A GET that needs a user gives out more than a reader should have, such as a link to upload to.
bool routeOnlyReads(const Route& route) {
  return route.needs == Needs::AnyKey || (route.method == "GET" && route.needs != Needs::User);
}

}  // namespace

bool allowsChanges(const Scopes& scopes, const Route& route) {
  if (!scopes) return true;
  const ScopeArea* area = scopeAreaOf(route);
  return area != nullptr && area->write && scopes->contains(*area->write);
}

void requireScope(const Scopes& scopes, const Route& route) {
  if (allowsChanges(scopes, route) || std::ranges::count(kOpenToEveryScope, route.pattern) > 0) {
    return;
  }
  std::optional<Scope> needed;
  if (const ScopeArea* area = scopeAreaOf(route)) {
    needed = routeOnlyReads(route) ? std::optional(area->read) : area->write;
  }
  if (needed && scopes->contains(*needed)) return;
  throw Error(Code::Forbidden,
              needed ? fmt::format("the API key lacks the scope {}", store::kScopeNames[*needed])
                     : "no scope covers this request; use a key without scopes, or a login")
      .with("reason", "scope_missing");
}

bool isAudited(const Route& route) {
  const auto carries = [&](std::string_view part) {
    return route.pattern.find(part) != std::string_view::npos;
  };
  // The routes for any method are those that are not supported.
  return route.method != "GET" && route.method != "*" && route.needs != Needs::AnyKey &&
         std::ranges::none_of(kTrafficPatterns, carries);
}

}  // namespace sandlot::api::auth
