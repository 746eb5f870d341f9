#pragma once

#include "api/call.h"
#include "http/router.h"

namespace sandlot::api {

enum class Needs {
  Nothing,
  AnyKey,
  User,           // A key that is tied to a user.
  Administrator,  // Of any organization. The handler keeps them to their own.
  Operator,       // An administrator of the managing organization.
};

enum class IdempotencyKey { Unused, Optional, Required };

struct Route {
  std::string_view method;
  std::string_view pattern;
  Needs needs;
  IdempotencyKey key;
  Task<Reply> (*handler)(const Call&);
};

using Router = http::Router<Route>;

void addRoutes(Router& router, std::span<const Route> routes);

Router managementRoutes();
Router dataPlaneRoutes();

// It takes "/api/v1" as "/v1".
http::Match matchRoute(const Router& router, const http::Exchange& exchange);
// The same, but it throws 404, 405, or 400 for an unknown action.
http::Match findRoute(const Router& router, http::Exchange& exchange);

}  // namespace sandlot::api
