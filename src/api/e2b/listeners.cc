#include "api/e2b/listeners.h"

#include <fmt/format.h>

#include "api/auth/visit.h"
#include "api/e2b/destination.h"
#include "api/e2b/envd/envd.h"
#include "api/e2b/handlers.h"
#include "api/e2b/port_proxy.h"
#include "api/e2b/requests.h"
#include "api/network/routes.h"
#include "api/routes.h"
#include "api/secrets/routes.h"
#include "api/snapshots/routes.h"
#include "api/templates/routes.h"
#include "base/text.h"

namespace sandlot::api::e2b {
namespace {

using enum Needs;
using enum IdempotencyKey;

Task<Reply> createV1(const Call& call) { return createSandbox(call, 15s); }
Task<Reply> createV2(const Call& call) { return createSandbox(call, kDefaultTimeout); }

// clang-format off
constexpr Route kRoutes[] = {
    {"POST",   "/sandboxes",                 User,   Optional, createV1},
    {"POST",   "/v2/sandboxes",              User,   Optional, createV2},
    {"GET",    "/v2/sandboxes",              AnyKey, Unused,   listSandboxes},
    {"GET",    "/sandboxes/{id}",            AnyKey, Unused,   getSandbox},
    {"DELETE", "/sandboxes/{id}",            User,   Unused,   killSandbox},
    {"POST",   "/sandboxes/{id}/connect",    User,   Unused,   connectSandbox},
    {"POST",   "/v2/sandboxes/{id}/connect", User,   Unused,   connectSandbox},
    {"POST",   "/sandboxes/{id}/timeout",    User,   Unused,   setTimeout},
    {"POST",   "/sandboxes/{id}/pause",      User,   Unused,   pauseSandbox},
    {"GET",    "/sandboxes/{id}/metrics",    AnyKey, Unused,   getMetrics},
    {"GET",    "/sandboxes/{id}/logs",       AnyKey, Unused,   getLogs},
    {"GET",    "/templates",                 AnyKey, Unused,   listTemplates},
    {"GET",    "/templates/aliases/{alias}", AnyKey, Unused,   getTemplateAlias},
};
// clang-format on

// The first segments of E2B's paths. Whatever is beneath them and not above is not supported.
constexpr std::string_view kRoots[] = {
    "sandboxes", "templates", "default-templates", "snapshots", "volumes",
    "secrets",   "teams",     "unstable",          "v2",        "v3"};

std::string_view rootOf(const http::Exchange& exchange) {
  const auto& segments = exchange.target().segments;
  return segments.empty() ? std::string_view() : segments.front();
}

Router makeRouter() {
  Router router;
  network::addE2bRoutes(router);
  snapshots::addE2bRoutes(router);
  addRoutes(router, kRoutes);
  secrets::addE2bSecretRoutes(router);
  addE2bTemplateRoutes(router);
  return router;
}

Task<> authenticate(const http::Exchange& exchange, Visit& visit) {
  const std::string key(exchange.header("X-API-KEY"));
  if (key.empty()) {
    throw Error(Code::Unauthorized,
                "send an API key in the X-API-KEY header; `sandlot env` prints one as E2B_API_KEY");
  }
  co_await visit.authenticate(key, control::Surface::E2b);
}

Task<Reply> dispatch(const Services& services, http::Exchange& exchange, Visit& visit) {
  static const Router router = makeRouter();
  if (allowAnyOrigin(exchange)) co_return Reply{204};
  http::Match match = router.match(exchange.method(), exchange.target().segments);
  const bool found = match.outcome == http::Match::Outcome::Found;
  if (found) visit.follow(router[match], match.parameters);
  if (!found || router[match].needs != Nothing) co_await authenticate(exchange, visit);
  if (!found) throw unsupported(exchange.method() + " " + quote(exchange.target().path));
  const Route& route = router[match];
  control::Caller caller;
  if (route.needs != Nothing) caller = visit.authorize();
  const Call call{services,
                  exchange,
                  std::move(match.parameters),
                  caller,
                  fmt::format("{} {}", route.method, route.pattern),
                  &visit};
  co_return co_await route.handler(call);
}

// E2B's clients know fewer statuses than the native API has.
Refusal inE2bTerms(const Refusal& refusal) {
  if (refusal.detail("reason") == "template_release_not_found") return {404, refusal};
  if (refusal.detail("reason") == "memory_not_restorable") {
    return {409, fmt::format("{}, as does a connect with memory: false", refusal.what())};
  }
  if (refusal.status() == 412) return {409, refusal};
  return refusal.status() == 422 ? Refusal(400, refusal) : refusal;
}

// Unlike E2B's other errors, those about a volume's content have a word for their code.
Reply refuseVolumeContent() {
  return jsonReply(400, {{"code", "not_supported"}, {"message", unsupported("a volume").what()}});
}

Task<> serveSandbox(const Services& services, http::Exchange& exchange, Destination destination) {
  try {
    if (destination.port == kEnvdPort) {
      co_await envd::serve(services, exchange, destination);
    } else {
      co_await proxyToPort(services, exchange, destination);
    }
  } catch (const Error& error) {
    if (!control::isNotRunning(error)) throw;
    throw sandboxNotFound(destination);
  }
}

}  // namespace

Router managementRoutes() { return makeRouter(); }

Task<std::optional<Reply>> serveManagement(const Services& services, http::Exchange& exchange,
                                           Visit& visit) {
  try {
    // A sandbox's page on this origin could act with whatever a browser keeps for it.
    if (destinationOf(services, exchange)) {
      throw Refusal(421,
                    "this is the management listener, which never serves a sandbox's traffic; send "
                    "it to the data plane, which `sandlot env` prints as E2B_SANDBOX_URL");
    }
    if (std::ranges::count(kRoots, rootOf(exchange)) == 0) co_return std::nullopt;
    co_return co_await dispatch(services, exchange, visit);
  } catch (const std::exception&) {
    visit.fail(Error::current());
    co_return failure(exchange, inE2bTerms(Refusal::current()));
  }
}

Task<std::optional<Reply>> serveDataPlane(const Services& services, http::Exchange& exchange) {
  try {
    if (const auto destination = destinationOf(services, exchange)) {
      co_await serveSandbox(services, exchange, *destination);
    } else if (envd::isSignedUrl(exchange)) {
      co_await envd::serveSignedUrl(services, exchange);
    } else if (rootOf(exchange) == "volumecontent") {
      co_return refuseVolumeContent();
    } else {
      co_return std::nullopt;
    }
    co_return Reply();
  } catch (const std::exception&) {
    co_return failure(exchange, Refusal::current());
  }
}

}  // namespace sandlot::api::e2b
