#include "http/router.h"

#include <fmt/format.h>

#include <optional>
#include <set>

#include "base/text.h"

namespace sandlot::http {
namespace {

using Parameters = std::map<std::string, std::string>;

// The parts of a pattern or a path, with what follows the last segment's colon set aside.
struct Parts {
  std::vector<std::string_view> segments;
  std::optional<std::string_view> action;
};

Parts withoutAction(std::vector<std::string_view> segments) {
  const size_t colon = segments.empty() ? std::string_view::npos : segments.back().rfind(':');
  if (colon == std::string_view::npos) return {std::move(segments), std::nullopt};
  const std::string_view action = segments.back().substr(colon + 1);
  segments.back() = segments.back().substr(0, colon);
  return {std::move(segments), action};
}

Parts partsOf(const Route& route) {
  return withoutAction(split(std::string_view(route.pattern).substr(1), '/'));
}

std::optional<Parameters> fit(const std::vector<std::string_view>& pattern,
                              const std::vector<std::string_view>& path) {
  Parameters parameters;
  for (size_t index = 0; index < pattern.size(); ++index) {
    const std::string_view part = pattern[index];
    if (part.ends_with("...}")) {
      parameters.emplace(part.substr(1, part.size() - 5),
                         fmt::to_string(fmt::join(path.begin() + index, path.end(), "/")));
      return parameters;
    }
    if (index == path.size()) return std::nullopt;
    if (part.starts_with('{') && !path[index].empty()) {
      parameters.emplace(part.substr(1, part.size() - 2), path[index]);
    } else if (part != path[index]) {
      return std::nullopt;
    }
  }
  if (pattern.size() != path.size()) return std::nullopt;
  return parameters;
}

bool serves(const Route& route, std::string_view method) {
  return route.method == method || route.method == "*" ||
         (route.method == "GET" && method == "HEAD");
}

// Tries the routes with actions if the path has one, and else the others.
Match matchParts(const std::vector<Route>& routes, std::string_view method, const Parts& path) {
  Match match;
  std::set<std::string_view> allowed;
  for (size_t index = 0; index < routes.size(); ++index) {
    const Parts pattern = partsOf(routes[index]);
    if (pattern.action.has_value() != path.action.has_value()) continue;
    auto parameters = fit(pattern.segments, path.segments);
    if (!parameters) continue;
    if (pattern.action != path.action) {
      match = {.outcome = Match::Outcome::UnknownAction, .action = std::string(*path.action)};
    } else if (serves(routes[index], method)) {
      return {Match::Outcome::Found, index, std::move(*parameters)};
    } else {
      allowed.insert(routes[index].method);
    }
  }
  if (allowed.empty()) return match;
  if (allowed.contains("GET")) allowed.insert("HEAD");
  return {.outcome = Match::Outcome::MethodNotAllowed,
          .allow = fmt::to_string(fmt::join(allowed, ", "))};
}

}  // namespace

void RouteTable::add(std::string method, std::string pattern) {
  routes_.push_back({std::move(method), std::move(pattern)});
}

Match RouteTable::match(std::string_view method, const std::vector<std::string>& segments) const {
  const Parts plain{{segments.begin(), segments.end()}, std::nullopt};
  if (const Parts acting = withoutAction(plain.segments); acting.action) {
    Match match = matchParts(routes_, method, acting);
    if (match.outcome != Match::Outcome::NotFound) return match;
  }
  return matchParts(routes_, method, plain);
}

}  // namespace sandlot::http
