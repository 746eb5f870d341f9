#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "api/e2b/destination.h"
#include "api/e2b/envd/envd.h"
#include "api/e2b/routes.h"
#include "api/metrics/metrics.h"
#include "base/defer.h"
#include "base/ids.h"
#include "base/log_fields.h"
#include "base/metrics.h"

namespace sandlot::api {
namespace {

constexpr size_t kMaxRequestIdBytes = 128;
constexpr auto kListenerNames = enumNames<Listener>("management", "data");
constexpr std::string_view kMethods[] = {"GET",   "HEAD",   "POST",   "PUT",
                                         "PATCH", "DELETE", "OPTIONS"};
// They come every few seconds, and would drown the rest of the log.
constexpr std::string_view kProbes[] = {"/healthz", "/readyz", "/metrics"};

metrics::Counter requests("sandlot_http_requests_total", "Requests that have ended.");
metrics::Histogram durations("sandlot_http_request_duration_seconds",
                             "From a request's head to the end of its response.");

struct Observation {
  std::string requestId;
  std::optional<std::string_view> route;
};

// By their targets, which an exchange shares with those that wrap it.
std::unordered_map<const http::Target*, Observation> observations;

bool isRequestId(std::string_view text) {
  return !text.empty() && text.size() <= kMaxRequestIdBytes &&
         std::ranges::all_of(text, [](unsigned char letter) {
           return std::isalnum(letter) != 0 || letter == '.' || letter == '_' || letter == ':' ||
                  letter == '-';
         });
}

std::optional<std::string_view> patternIn(const Router& router, const http::Exchange& exchange) {
  const http::Match match = matchRoute(router, exchange);
  if (match.outcome != http::Match::Outcome::Found) return std::nullopt;
  return router[match].pattern;
}

std::optional<std::string_view> sandboxTraffic(const Services& services,
                                               const http::Exchange& exchange) {
  try {
    if (const auto destination = e2b::destinationOf(services, exchange)) {
      return destination->port == e2b::kEnvdPort ? "envd" : "port";
    }
    if (e2b::envd::isSignedUrl(exchange)) return "envd";
  } catch (const Error&) {
    return "port";
  }
  return std::nullopt;
}

// For a request that this process has not routed, such as one that it relayed. Never the path
// itself, which may hold a token, and has no bound on its values.
std::string_view routeOf(Listener listener, const Services& services,
                         const http::Exchange& exchange) {
  static const Router management = managementRoutes();
  static const Router compatible = e2b::managementRoutes();
  static const Router dataPlane = dataPlaneRoutes();
  const bool isData = listener == Listener::Data;
  auto route = isData ? sandboxTraffic(services, exchange) : patternIn(compatible, exchange);
  if (!route) route = patternIn(isData ? dataPlane : management, exchange);
  return route.value_or("unknown");
}

// A handler has no status if it took the connection over, or failed before it answered.
int statusOf(const http::Exchange& exchange, bool returned) {
  if (exchange.status() != 0) return std::clamp(exchange.status(), 100, 599);
  if (returned) return 101;
  return exchange.hungUp() ? 499 : 500;
}

void record(Listener listener, std::string_view route, const http::Exchange& exchange, int status,
            double seconds) {
  const std::string method =
      std::ranges::count(kMethods, exchange.method()) > 0 ? exchange.method() : "OTHER";
  metrics::Labels labels{{"listener", std::string(kListenerNames[listener])},
                         {"method", method},
                         {"route", std::string(route)}};
  durations.observe(labels, seconds);
  labels.emplace_back("status", std::to_string(status));
  requests.add(labels);

  const bool isWanted =
      log::format() == log::Format::Json && std::ranges::count(kProbes, route) == 0;
  const log::Level level = isWanted ? log::Level::Info : log::Level::Debug;
  if (!log::shows(level)) return;
  log::write(level, "request",
             {{"request_id", requestIdOf(exchange)},
              {"listener", kListenerNames[listener]},
              {"method", method},
              {"route", route},
              {"status", status},
              {"duration_us", std::llround(seconds * 1e6)}});
}

struct Observer {
  Listener listener;
  Services services;
  http::Handler handler;
};

Task<> observe(std::shared_ptr<const Observer> observer, http::Exchange& exchange) {
  const Deadline began = Deadline::clock::now();
  std::string requestId = requestIdOf(exchange);
  Observation& seen = observations[&exchange.target()];
  seen.requestId = std::move(requestId);
  bool returned = false;
  const Defer finish([&] {
    const std::chrono::duration<double> taken = Deadline::clock::now() - began;
    if (!seen.route) seen.route = routeOf(observer->listener, observer->services, exchange);
    record(observer->listener, *seen.route, exchange, statusOf(exchange, returned), taken.count());
    observations.erase(&exchange.target());
  });
  co_await observer->handler(exchange);
  returned = true;
}

}  // namespace

http::Handler observed(Listener listener, Services services, http::Handler handler) {
  return [observer = std::make_shared<const Observer>(Observer{
              listener, std::move(services), std::move(handler)})](http::Exchange& exchange) {
    return observe(observer, exchange);
  };
}

void noteRoute(const http::Exchange& exchange, std::string_view pattern) {
  const auto known = observations.find(&exchange.target());
  if (known != observations.end()) known->second.route = pattern;
}

std::string requestIdOf(const http::Exchange& exchange) {
  if (const auto known = observations.find(&exchange.target()); known != observations.end()) {
    return known->second.requestId;
  }
  for (const auto* name : {"X-Request-Id", "X-Correlation-Id"}) {
    if (isRequestId(exchange.header(name))) return std::string(exchange.header(name));
  }
  return newId("req_");
}

}  // namespace sandlot::api
