#include "api/routes.h"

#include <fmt/format.h>

#include "api/admin/handlers.h"
#include "api/admin/nodes.h"
#include "api/admin/pools.h"
#include "api/auth/logins.h"
#include "api/dashboard/login_codes.h"
#include "api/mcp/endpoint.h"
#include "api/metrics/routes.h"
#include "api/native/files/handlers.h"
#include "api/native/handlers.h"
#include "api/network/routes.h"
#include "api/refusal.h"
#include "api/secrets/routes.h"
#include "api/snapshots/routes.h"
#include "api/templates/routes.h"
#include "base/text.h"

namespace sandlot::api {
namespace {

using namespace native;
using enum Needs;
using enum IdempotencyKey;
using store::Action;

template <Action action>
Task<Reply> act(const Call& call) {
  return submitAction(call, action);
}

Task<Reply> unsupported(const Call& call) {
  throw notSupported(call.exchange.method() + " " + quote(call.exchange.target().path));
}

// clang-format off
constexpr Route kManagement[] = {
    {"GET",    "/healthz",                                         Nothing,  Unused,   getHealth},
    {"GET",    "/readyz",                                          Nothing,  Unused,   getReadiness},
    {"GET",    "/llms.txt",                                        Nothing,  Unused,   getLlmsText},
    {"GET",    "/openapi-m1.json",                                 Nothing,  Unused,   getSupportedApi},
    {"GET",    "/openapi.json",                                    Nothing,  Unused,   getPublicApi},
    {"GET",    "/openapi-full.json",                               AnyKey,   Unused,   getFullApi},
    {"POST",   "/mcp",                                             AnyKey,   Unused,   mcp::serve},

    {"POST",   "/v1/sandboxes",                                    User,     Required, createSandbox},
    {"GET",    "/v1/sandboxes",                                    AnyKey,   Unused,   listSandboxes},
    {"GET",    "/v1/sandboxes/{id}",                               AnyKey,   Unused,   getSandbox},
    {"PATCH",  "/v1/sandboxes/{id}",                               User,     Required, updateSandbox},
    {"DELETE", "/v1/sandboxes/{id}",                               User,     Required, act<Action::Delete>},
    {"POST",   "/v1/sandboxes/{id}:pause",                         User,     Required, act<Action::Pause>},
    {"POST",   "/v1/sandboxes/{id}:resume",                        User,     Required, act<Action::Resume>},
    {"POST",   "/v1/sandboxes/{id}:suspend",                       User,     Required, act<Action::Suspend>},
    {"POST",   "/v1/sandboxes/{id}:restore",                       User,     Required, act<Action::Restore>},
    {"POST",   "/v1/sandboxes/{id}:wake",                          User,     Required, act<Action::Wake>},
    {"POST",   "/v1/sandboxes/{id}:stop",                          User,     Required, act<Action::Stop>},
    {"POST",   "/v1/sandboxes/{id}:kill",                          User,     Required, act<Action::Kill>},
    {"POST",   "/v1/sandboxes/{id}:start",                         User,     Required, act<Action::Start>},
    {"POST",   "/v1/sandboxes/{id}:set_timeout",                   User,     Required, setTimeout},
    {"GET",    "/v1/sandboxes/{id}/stats",                         AnyKey,   Unused,   getStats},
    {"GET",    "/v1/sandboxes/{id}/console",                       AnyKey,   Unused,   getConsole},

    {"GET",    "/v1/operations/{id}",                              AnyKey,   Unused,   getOperation},
    {"GET",    "/v1/operations/{id}/events",                       AnyKey,   Unused,   getOperationEvents},

    {"POST",   "/v1/sandboxes/{id}:exec",                          User,     Optional, exec},
    {"POST",   "/v1/sandboxes/{id}/commands",                      User,     Required, createCommand},
    {"POST",   "/v1/sandboxes/{id}/process-sessions",              User,     Required, createProcessSession},
    {"POST",   "/v1/sandboxes/{id}/terminal-sessions",            User,     Required, createTerminalSession},
    {"POST",   "/v1/sandboxes/{id}/file-watch-sessions",          User,     Required, createFileWatchSession},
    {"POST",   "/v1/sandboxes/{id}/port-sessions",                User,     Required, createPortSession},
    {"POST",   "/v1/sandboxes/{id}/protocol-sessions",            User,     Required, createProtocolSession},
    {"GET",    "/v1/sandboxes/{id}/sessions",                      User,     Unused,   listSessions},
    {"GET",    "/v1/sandboxes/{id}/sessions/{sid}",                User,     Unused,   getSession},
    {"DELETE", "/v1/sandboxes/{id}/sessions/{sid}",                User,     Unused,   revokeSession},

    {"GET",    "/v1/sandboxes/{id}/ports",                        User,     Unused,   listPorts},
    {"POST",   "/v1/sandboxes/{id}/ports/{port}/open",            User,     Required, openPort},
    {"POST",   "/v1/sandboxes/{id}/ports/{port}/close",           User,     Required, closePort},

    {"GET",    "/v1/sandboxes/{id}/processes",                     AnyKey,   Unused,   listProcesses},
    {"GET",    "/v1/sandboxes/{id}/processes/{process_id}",        AnyKey,   Unused,   getProcess},
    {"POST",   "/v1/sandboxes/{id}/processes/{process_id}:kill",   User,     Unused,   killProcess},
    {"POST",   "/v1/sandboxes/{id}/processes/{process_id}:signal", User,     Unused,   signalProcess},

    {"POST",   "/v1/sandboxes/{id}/files:stat",                    AnyKey,   Unused,   files<statFile>},
    {"POST",   "/v1/sandboxes/{id}/files:list",                    AnyKey,   Unused,   files<listFiles>},
    {"POST",   "/v1/sandboxes/{id}/files:read",                    AnyKey,   Unused,   files<readFileSpan>},
    {"POST",   "/v1/sandboxes/{id}/files:write",                   User,     Required, files<writeOneFile>},
    {"POST",   "/v1/sandboxes/{id}/files:write_batch",             User,     Required, files<writeFiles>},
    {"POST",   "/v1/sandboxes/{id}/files:mkdir",                   User,     Required, files<makeFolder>},
    {"POST",   "/v1/sandboxes/{id}/files:remove",                  User,     Required, files<removeFile>},
    {"POST",   "/v1/sandboxes/{id}/files:rename",                  User,     Required, files<renameFile>},
    {"POST",   "/v1/sandboxes/{id}/files:changes_enable",          User,     Required, files<enableChanges>},
    {"POST",   "/v1/sandboxes/{id}/files:changes_disable",         User,     Required, files<disableChanges>},
    {"POST",   "/v1/sandboxes/{id}/files:modified",                User,     Unused,   files<listModified>},
    {"GET",    "/v1/sandboxes/{id}/files",                         AnyKey,   Unused,   files<downloadFile>},
    {"PUT",    "/v1/sandboxes/{id}/files",                         User,     Unused,   files<uploadFile>},
    {"GET",    "/v1/sandboxes/{id}/archive",                       AnyKey,   Unused,   files<downloadFolder>},
    {"PUT",    "/v1/sandboxes/{id}/archive",                       User,     Unused,   files<uploadFolder>},

    {"GET",    "/v1/templates",                                    AnyKey,   Unused,   listTemplates},
    {"GET",    "/v1/templates/{name}",                             AnyKey,   Unused,   getTemplate},
};

// A session's attach token opens these, and their handlers check it.
constexpr Route kDataPlane[] = {
    {"GET",    "/healthz",                                         Nothing,  Unused,   getHealth},
    {"GET",    "/readyz",                                          Nothing,  Unused,   getReadiness},
    {"GET",    "/v1/sessions/{sid}/events",                        Nothing,  Unused,   streamSession},
    {"GET",    "/v1/sessions/{sid}/attach",                        Nothing,  Unused,   attachSession},
    {"*",      "/v1/sessions/{sid}/proxy/{path...}",               Nothing,  Unused,   proxySession},
};
// clang-format on

// The rest of SPACE's contract.
constexpr std::string_view kUnsupported[] = {
    "/auth/v1/{rest...}",
    "/admin/api/v1/{rest...}",
    "/v1/volumes/{rest...}",
    "/v1/sandboxes/{id}/lifecycle-events",
    "/v1/sandboxes/{id}/metrics-stream",
    "/v1/sandboxes/{id}/process-execution",
    "/v1/sandboxes/{id}/recovery-commands",
};

void add(Router& router, const Route& route) {
  router.add(std::string(route.method), std::string(route.pattern), route);
}

}  // namespace

void addRoutes(Router& router, std::span<const Route> routes) {
  for (const Route& route : routes) add(router, route);
}

Router managementRoutes() {
  Router router;
  addRoutes(router, kManagement);
  network::addNativeRoutes(router);
  snapshots::addNativeRoutes(router);
  auth::addLoginRoutes(router);
  dashboard::addLoginCodeRoutes(router);
  admin::addOrganizationRoutes(router);
  admin::addUserRoutes(router);
  admin::addKeyRoutes(router);
  admin::addOversightRoutes(router);
  admin::addNodeRoutes(router);
  admin::addPoolRoutes(router);
  addTemplateRoutes(router);
  addMetricsRoutes(router);
  secrets::addSecretRoutes(router);
  for (const auto pattern : kUnsupported) add(router, {"*", pattern, Nothing, Unused, unsupported});
  return router;
}

Router dataPlaneRoutes() {
  Router router;
  addRoutes(router, kDataPlane);
  return router;
}

http::Match matchRoute(const Router& router, const http::Exchange& exchange) {
  std::vector<std::string> segments = exchange.target().segments;
  if (segments.size() > 1 && segments[0] == "api" && segments[1] == "v1") {
    segments.erase(segments.begin());
  }
  return router.match(exchange.method(), segments);
}

http::Match findRoute(const Router& router, http::Exchange& exchange) {
  http::Match match = matchRoute(router, exchange);
  const std::string path = quote(exchange.target().path);
  switch (match.outcome) {
    case http::Match::Outcome::Found: return match;
    case http::Match::Outcome::MethodNotAllowed:
      exchange.responseHeaders().set("Allow", match.allow);
      throw Refusal(405, fmt::format("{} takes {}, not {}", path, match.allow, exchange.method()));
    case http::Match::Outcome::UnknownAction:
      throw Error(
          Code::InvalidRequest,
          fmt::format("there is no action {}; /openapi.json lists them", quote(match.action)));
    case http::Match::Outcome::NotFound: break;
  }
  throw Error(
      Code::NotFound,
      fmt::format("this listener has no route {}; /v1/sessions is on the data plane, and all "
                  "else on the management API",
                  path));
}

}  // namespace sandlot::api
