#include "api/route_log.h"

#include "api/e2b/envd/envd.h"
#include "api/e2b/routes.h"
#include "api/routes.h"
#include "base/log_fields.h"

namespace sandlot::api {
namespace {

void logRoutesOf(std::string_view table, const std::vector<http::Route>& routes) {
  for (const http::Route& route : routes) {
    log::debug("route of {}: {} {}", table, route.method, route.pattern);
  }
}

}  // namespace

void logRoutes() {
  if (!log::shows(log::Level::Debug)) return;
  logRoutesOf("native", managementRoutes().routes());
  logRoutesOf("e2b", e2b::managementRoutes().routes());
  logRoutesOf("data", dataPlaneRoutes().routes());
  logRoutesOf("envd", e2b::envd::listRoutes());
}

}  // namespace sandlot::api
