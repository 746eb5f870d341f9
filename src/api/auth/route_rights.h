#pragma once

#include "api/routes.h"
#include "store/api_keys.h"

// What follows from a route's pattern and its `needs`, in either API.
namespace sandlot::api::auth {

using Scopes = std::optional<std::set<store::Scope>>;

// Throws Code::Forbidden unless a key with these scopes may use the route. One that belongs to no
// scope is closed to every narrowed key.
void requireScope(const Scopes& scopes, const Route& route);
// Whether they allow changes to the kind of thing that the route is about.
bool allowsChanges(const Scopes& scopes, const Route& route);

// Every change, but not the traffic of files and commands.
bool isAudited(const Route& route);

}  // namespace sandlot::api::auth
