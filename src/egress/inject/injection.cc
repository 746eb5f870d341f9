#include "egress/inject/injection.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>
#include <vector>

#include "base/text.h"
#include "egress/policy/policy.h"

namespace sandlot::egress {
namespace {

constexpr size_t kMaxAddedHeaders = 128;
// With these, some servers take a request for one with another method.
constexpr const char* kMethodOverrides[] = {"X-HTTP-Method-Override", "X-HTTP-Method",
                                            "X-Method-Override"};
// With these, some take it for one to another host or path.
constexpr std::string_view kReroutings[] = {"forwarded", "x-forwarded-host", "x-host",
                                            "x-original-url", "x-rewrite-url"};

// CGI and its heirs make no difference between '_' and '-'.
std::string plainName(std::string_view name) {
  std::string plain = lowerCase(name);
  std::ranges::replace(plain, '_', '-');
  return plain;
}

bool overridesMethod(const http::Headers::Field& field) {
  return std::ranges::count(kMethodOverrides, plainName(field.first), lowerCase) > 0;
}

std::optional<Rejection> checkDestination(const http::RequestHead& request,
                                          const Interception& connection) {
  const bool isPath = request.target.starts_with('/') && lowerCase(request.method) != "connect";
  if (!isPath && !(request.target == "*" && request.method == "OPTIONS")) {
    return Rejection{400, "a request's target must be a path"};
  }
  const auto isHost = [](const auto& field) { return lowerCase(field.first) == "host"; };
  if (std::ranges::count_if(request.headers, isHost) != 1) {
    return Rejection{400, "a request must have one Host header"};
  }
  const std::string_view host = request.headers.get("Host");
  const HostAndPort dialled{connection.host, connection.port};
  if (HostAndPort::parse(host, connection.port) == dialled) return std::nullopt;
  return Rejection{421, fmt::format("the request's Host is {}, but its connection is to {}",
                                    quote(host), dialled.text())};
}

// Those that hold whichever of the request's methods the server goes by.
std::vector<HeaderMatch> headersOf(const http::RequestHead& request, const Interception& connection,
                                   const Policy& policy) {
  const auto matchesFor = [&](std::string_view method) -> std::vector<HeaderMatch> {
    const std::string lower = lowerCase(method);
    const bool echoes = lower == "trace" || lower == "track";
    if (echoes || !http::isToken(method)) return {};
    return headersFor(policy, connection.host, connection.port, method, request.target);
  };
  std::vector<HeaderMatch> matches = matchesFor(request.method);
  const auto field = std::ranges::find_if(request.headers, overridesMethod);
  if (field == request.headers.end()) return matches;
  std::unordered_set<const InjectedHeader*> others;
  for (const HeaderMatch& match : matchesFor(field->second)) others.insert(match.header);
  std::erase_if(matches, [&](const HeaderMatch& match) { return !others.contains(match.header); });
  return matches;
}

void removeReroutings(http::Headers& headers) {
  std::vector<std::string> names;
  for (const auto& [name, value] : headers) {
    if (std::ranges::count(kReroutings, plainName(name)) > 0) names.push_back(name);
  }
  for (const std::string& name : names) headers.remove(name);
}

Task<http::Headers> resolve(const std::vector<HeaderMatch>& matches, const Policy& policy,
                            const SecretLookup& lookUp) {
  if (matches.size() > kMaxAddedHeaders) {
    throw Error(Code::InvalidRequest,
                fmt::format("its rules set over {} headers", kMaxAddedHeaders));
  }
  http::Headers headers;
  size_t total = 0;
  for (const HeaderMatch& match : matches) {
    total += match.header->name.size();
    std::string value;
    for (const ValuePart& part : match.header->value) {
      if (part.kind == ValuePart::Kind::Literal) {
        value += part.text;
      } else {
        value += co_await lookUp(policy.organizationId, part);
      }
      if (total + value.size() > kMaxHeadBytes) {
        throw http::tooLarge("the text that its rules add", kMaxHeadBytes);
      }
    }
    total += value.size();
    headers.add(match.header->name, value);
  }
  co_return headers;
}

}  // namespace

Task<std::optional<Rejection>> inject(http::RequestHead& request, const Interception& connection,
                                      const SecretLookup& lookUp) {
  if (auto rejection = checkDestination(request, connection)) co_return rejection;
  if (std::ranges::count_if(request.headers, overridesMethod) > 1) {
    co_return Rejection{400, "a request may override its method only once"};
  }
  while (const std::shared_ptr<const Policy> policy = connection.policy()) {
    if (!intercepts(*policy, connection.host, connection.port)) co_return std::nullopt;
    const std::vector<HeaderMatch> matches = headersOf(request, connection, *policy);
    http::Headers added;
    try {
      added = co_await resolve(matches, *policy, lookUp);
    } catch (const Error& error) {
      co_return Rejection{502, error.what()};
    }
    if (connection.policy() != policy) continue;  // It changed during the lookup.
    if (!matches.empty()) removeReroutings(request.headers);
    for (const auto& [name, value] : added) request.headers.set(name, value);
    co_return std::nullopt;
  }
  co_return Rejection{403, "the sandbox has no network policy in force"};
}

}  // namespace sandlot::egress
