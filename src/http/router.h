#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "http/url.h"

namespace sandlot::http {

// A pattern's segments are literal or "{name}". The last may end in ":action", or be "{name...}",
// which takes any number of segments. The method "*" stands for all, and GET for HEAD too.
struct Route {
  std::string method;
  std::string pattern;
};

struct Match {
  enum class Outcome { Found, NotFound, MethodNotAllowed, UnknownAction };

  Outcome outcome = Outcome::NotFound;
  size_t index = 0;                               // Found: its place in routes().
  std::map<std::string, std::string> parameters;  // Found: decoded.
  std::string allow;                              // MethodNotAllowed: for the Allow header.
  std::string action;                             // UnknownAction: what followed the colon.
};

// Of several routes that fit, the first added wins. A colon is an ordinary character except in
// paths that have actions.
class RouteTable {
 public:
  const std::vector<Route>& routes() const { return routes_; }
  Match match(std::string_view method, const std::vector<std::string>& segments) const;

 protected:
  void add(std::string method, std::string pattern);

 private:
  std::vector<Route> routes_;
};

// Routes with a value each, such as a handler.
template <typename Value>
class Router : public RouteTable {
 public:
  void add(std::string method, std::string pattern, Value value) {
    RouteTable::add(std::move(method), std::move(pattern));
    values_.push_back(std::move(value));
  }

  const Value& operator[](const Match& found) const { return values_.at(found.index); }

 private:
  std::vector<Value> values_;
};

}  // namespace sandlot::http
