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

std::unordered_map<const http::Exchange*, std::string> observedIds;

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

// Never the path itself, which may hold a token, and has no bound on its values.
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
  const std::string_view route = routeOf(observer->listener, observer->services, exchange);
  observedIds.emplace(&exchange, requestIdOf(exchange));
  bool returned = false;
  const Defer finish([&] {
    const std::chrono::duration<double> taken = Deadline::clock::now() - began;
    record(observer->listener, route, exchange, statusOf(exchange, returned), taken.count());
    observedIds.erase(&exchange);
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

std::string requestIdOf(const http::Exchange& exchange) {
  if (const auto known = observedIds.find(&exchange); known != observedIds.end()) {
    return known->second;
  }
  for (const auto* name : {"X-Request-Id", "X-Correlation-Id"}) {
    if (isRequestId(exchange.header(name))) return std::string(exchange.header(name));
  }
  return newId("req_");
}

}  // namespace sandlot::api
