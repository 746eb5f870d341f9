#include "api/e2b/envd/envd.h"

#include <fmt/format.h>

#include "api/e2b/envd/files.h"
#include "api/e2b/envd/signature.h"
#include "api/e2b/metrics.h"
#include "base/crypto.h"
#include "base/text.h"
#include "http/budget.h"
#include "http/router.h"

namespace sandlot::api::e2b::envd {
namespace {

enum class Route { Health, Envs, Metrics, Files, Process, Filesystem };

http::Router<Route> makeRouter() {
  http::Router<Route> router;
  router.add("GET", "/health", Route::Health);
  router.add("GET", "/envs", Route::Envs);
  router.add("GET", "/metrics", Route::Metrics);
  router.add("GET", "/files", Route::Files);
  router.add("POST", "/files", Route::Files);
  router.add("POST", "/process.Process/{method}", Route::Process);
  router.add("POST", "/filesystem.Filesystem/{method}", Route::Filesystem);
  return router;
}

[[noreturn]] void refuseRoute(http::Exchange& exchange, const http::Match& match) {
  const std::string path = quote(exchange.target().path);
  if (match.outcome != http::Match::Outcome::MethodNotAllowed) {
    throw Error(Code::NotFound, fmt::format("port {} does not serve {}", kEnvdPort, path));
  }
  exchange.responseHeaders().set("Allow", match.allow);
  throw Refusal(405, fmt::format("{} takes only {}", path, match.allow));
}

Error invalidSignature() { return {Code::Unauthorized, "invalid signature"}; }

// For a request that does not have the sandbox's token.
void requireSignature(const http::Exchange& exchange, Route route, std::string_view token) {
  const auto signature = Signature::of(exchange.method(), exchange.target());
  if (route != Route::Files || !signature) {
    throw Error(Code::Unauthorized, "send the sandbox's envdAccessToken as X-Access-Token");
  }
  if (!signature->isMadeWith(token)) throw invalidSignature();
  if (signature->hasExpired(now())) throw Error(Code::Unauthorized, "signature is already expired");
}

Task<Reply> serveFiles(http::Exchange& exchange, link::Agent agent) {
  const Guest guest{std::move(agent),
                    std::string(exchange.target().parameter("username").value_or(""))};
  const auto transfer = exchange.method() == "POST" ? upload : download;
  try {
    co_return co_await transfer(exchange, guest);
  } catch (const Refusal&) {
    throw;
  } catch (const Error& error) {
    if (error.code() == Code::CapacityUnavailable) throw Refusal(507, error);
    throw nameUnknownUser(error, guest.user);
  }
}

Task<Reply> reportMetrics(const control::Access& access) {
  const Sample sample = co_await currentSample(access);
  const link::Usage& usage = sample.usage;
  json::object metrics;
  metrics["ts"] = wholeSeconds(sample.readAt.time_since_epoch());
  metrics["cpu_count"] = usage.cpus;
  metrics["cpu_used_pct"] = sample.cpuPercent;
  metrics["mem_total"] = usage.memoryTotal;
  metrics["mem_used"] = usage.memoryUsed;
  metrics["mem_cache"] = usage.memoryCached;
  metrics["disk_used"] = usage.diskUsed;
  metrics["disk_total"] = usage.diskTotal;
  co_return jsonReply(200, metrics);
}

Task<Reply> dispatch(const Services& services, http::Exchange& exchange,
                     const Destination& destination) {
  static const http::Router<Route> router = makeRouter();
  inboundOf(services, destination);
  http::Match match = router.match(exchange.method(), exchange.target().segments);
  if (match.outcome != http::Match::Outcome::Found) refuseRoute(exchange, match);
  const Route route = router[match];

  const std::string token = envdToken(services, destination.sandboxId);
  if (!secretsEqual(exchange.header("X-Access-Token"), token)) {
    // Anyone may ask, but only the token wakes a sandbox.
    if (route == Route::Health) co_return Reply{204};
    requireSignature(exchange, route, token);
  }
  const control::Use use = route == Route::Process ? control::Use::Command : control::Use::Access;
  const control::Access access = co_await reach(services, destination, use);
  exchange.holding()->setOwner(access.sandbox.organizationId);
  if (route == Route::Health) co_return Reply{204};
  if (route == Route::Metrics) co_return co_await reportMetrics(access);
  if (route == Route::Files) co_return co_await serveFiles(exchange, access.agent);
  if (route == Route::Envs) {
    co_return jsonReply(200, json::value_from(access.sandbox.environment).as_object());
  }
  const auto methods = route == Route::Process ? processMethods() : filesystemMethods();
  co_return co_await serveRpc(methods, match.parameters["method"], exchange, access.agent);
}

Destination signerOf(const Services& services, const http::Exchange& exchange) {
  if (const auto signature = Signature::of(exchange.method(), exchange.target())) {
    for (const SandboxToken& candidate : allEnvdTokens(services)) {
      if (signature->isMadeWith(candidate.envdToken)) return candidate.destination;
    }
  }
  throw invalidSignature();
}

}  // namespace

Task<> serve(const Services& services, http::Exchange& exchange, Destination destination) {
  Reply reply{204};
  try {
    if (!allowAnyOrigin(exchange)) reply = co_await dispatch(services, exchange, destination);
  } catch (const Error& error) {
    if (control::isNotRunning(error)) throw sandboxNotFound(destination);
    throw;
  }
  co_await send(exchange, std::move(reply));
}

std::vector<http::Route> listRoutes() {
  const http::Router<Route> router = makeRouter();
  std::vector<http::Route> listed;
  for (const http::Route& route : router.routes()) {
    const std::string service = route.pattern.substr(0, route.pattern.find('{'));
    if (service == route.pattern) {
      listed.push_back(route);
      continue;
    }
    const auto methods = service.starts_with("/process") ? processMethods() : filesystemMethods();
    for (const Method& method : methods) {
      listed.push_back({route.method, service + std::string(method.name)});
    }
  }
  return listed;
}

bool isSignedUrl(const http::Target& target) {
  return target.path == "/files" && target.parameter("signature");
}

Task<> serveSignedUrl(const Services& services, http::Exchange& exchange) {
  if (allowAnyOrigin(exchange)) return exchange.respond(204);
  return serve(services, exchange, signerOf(services, exchange));
}

}  // namespace sandlot::api::e2b::envd
