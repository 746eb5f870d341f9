#include "egress/policy/policy.h"

#include <algorithm>
#include <charconv>
#include <unordered_set>

#include "base/text.h"

namespace sandlot::egress {
namespace {

// Whoever denies 0.0.0.0/0 means everything, so it takes in IPv6 and lookups.
bool deniesEveryHost(const Rule& rule) {
  const Range* range = rule.selector.range();
  return !rule.allows && range != nullptr && range->prefix() == 0 && range->first().isV4();
}

bool matchesAddress(const Rule& rule, const Address& address) {
  const Range* range = rule.selector.range();
  if (range == nullptr) return false;
  if (range->contains(address) || deniesEveryHost(rule)) return true;
  const auto inner = address.embedded();
  return !rule.allows && inner && range->contains(*inner);
}

// The names that rules may go by. A guest's word is enough to be denied, but not to be allowed.
struct Names {
  std::vector<std::string> toAllow;
  std::vector<std::string> toDeny;
};

Names namesOf(const Destination& destination) {
  const std::vector<std::string>& resolved = destination.resolvedNames;
  const std::string claimed = destination.claimedName.value_or("");
  if (claimed.empty() ||
      HostAndPort::parse(claimed, 1).value_or(HostAndPort()).host == destination.address.text()) {
    return {resolved, resolved};
  }
  const std::string name = canonicalName(claimed).value_or("");
  // One address often serves many names, of which only the claimed one is being reached.
  if (std::ranges::find(resolved, name) != resolved.end()) return {{name}, {name}};
  Names names{{}, resolved};
  names.toDeny.push_back(name);
  return names;
}

bool matchesName(const Rule& rule, const Names& names) {
  const NamePattern* pattern = rule.selector.pattern();
  return pattern != nullptr &&
         std::ranges::any_of(rule.allows ? names.toAllow : names.toDeny,
                             [&](const std::string& name) { return pattern->matches(name); });
}

Decision byRule(const Rule& rule) { return {.allowed = rule.allows, .rule = rule.label}; }

Decision byDefault(const Policy& policy) {
  return {.allowed = policy.allowsByDefault,
          .rule = policy.allowsByDefault ? "default allow" : "default deny"};
}

Decision firstMatch(const Policy& policy, const Destination& destination) {
  const Names names = namesOf(destination);
  for (const Rule& rule : policy.rules) {
    if (rule.selector.covers(destination.port) &&
        (matchesAddress(rule, destination.address) || matchesName(rule, names))) {
      return byRule(rule);
    }
  }
  return byDefault(policy);
}

// Whether some name would be decided the other way.
bool nameCouldOverturn(const Policy& policy, const Destination& destination, bool allowed) {
  for (const Rule& rule : policy.rules) {
    if (!rule.selector.covers(destination.port)) continue;
    const bool isByAddress = matchesAddress(rule, destination.address);
    if (isByAddress || rule.selector.pattern() != nullptr) {
      if (rule.allows != allowed) return true;
    }
    if (isByAddress) return false;
  }
  return policy.allowsByDefault != allowed;
}

bool needsName(const Policy& policy, const Destination& destination, bool allowed) {
  const uint16_t port = destination.port;
  if (destination.protocol != Protocol::Tcp || destination.claimedName) return false;
  // Elsewhere the server may be the one to speak first, and a refusal must not wait for the guest.
  if (!allowed && port != 80 && port != 443) return false;
  const auto isOnPort = [&](const HeaderRule& rule) { return rule.port == port; };
  return nameCouldOverturn(policy, destination, allowed) ||
         (allowed && std::ranges::any_of(policy.headerRules, isOnPort));
}

// Decodes escapes within escapes too, and drops what some servers trim or skip.
std::string decodeFully(std::string_view path) {
  std::string plain;
  for (const char letter : path) {
    plain += letter;
    while (plain.size() >= 3 && plain[plain.size() - 3] == '%') {
      const char* end = plain.data() + plain.size();
      uint8_t byte = 0;
      if (std::from_chars(end - 2, end, byte, 16).ptr != end) break;
      plain.replace(plain.size() - 3, 3, 1, static_cast<char>(byte));
    }
  }
  std::erase_if(plain, [](char letter) { return letter > '\0' && letter <= ' '; });
  return plain;
}

// Servers differ over escapes, backslashes and ";", so all readings must agree.
bool mayLeaveItsPrefix(std::string_view path) {
  std::string plain = lowerCase(decodeFully(path));
  // Overlong UTF-8 and "%u002e" are dots to some.
  if (validUtf8(plain) != plain || plain.find("%u00") != plain.npos) return true;
  std::ranges::replace(plain, '\\', '/');
  return std::ranges::any_of(split(plain, '/'), [](std::string_view segment) {
    return segment.substr(0, segment.find_first_of(std::string_view(";%#?\0", 5))) == "..";
  });
}

// Empty if it may leave its prefix, so that it is under none.
std::string_view trustedPath(std::string_view target) {
  const std::string_view path = target.substr(0, target.find('?'));
  return mayLeaveItsPrefix(path) ? std::string_view() : path;
}

bool isUnder(std::string_view path, std::string_view prefix) {
  while (prefix.ends_with('/')) prefix.remove_suffix(1);
  if (prefix.empty()) return true;
  return path.starts_with(prefix) && (path.size() == prefix.size() || path[prefix.size()] == '/');
}

std::vector<const HeaderRule*> rulesFor(const Policy& policy, std::string_view given,
                                        uint16_t port) {
  const std::string name = canonicalName(given).value_or("");
  std::vector<const HeaderRule*> rules;
  for (const NamePattern& exemption : policy.interceptionExemptions) {
    if (exemption.matches(name)) return rules;
  }
  for (const HeaderRule& rule : policy.headerRules) {
    if (rule.port == port && rule.host.matches(name)) rules.push_back(&rule);
  }
  return rules;
}

}  // namespace

Decision decide(const Policy& policy, const Guard& guard, const Destination& destination) {
  if (const auto why = guard.refusal(destination.address)) return {.rule = "guard: " + *why};
  Decision decision = firstMatch(policy, destination);
  decision.needsName = needsName(policy, destination, decision.allowed);
  return decision;
}

Decision decideLookup(const Policy& policy, std::string_view given) {
  if (policy.resolvers && policy.resolvers->empty()) return {.rule = "no resolvers"};
  const auto name = canonicalName(given);
  if (!name) return {.rule = "not a valid name"};
  for (const Rule& rule : policy.rules) {
    // A name that is denied on some ports is still needed for the others.
    if (!rule.allows && !rule.selector.ports.empty()) continue;
    const NamePattern* pattern = rule.selector.pattern();
    if (deniesEveryHost(rule) || (pattern != nullptr && pattern->matches(*name))) {
      return byRule(rule);
    }
  }
  return byDefault(policy);
}

bool intercepts(const Policy& policy, std::string_view name, uint16_t port) {
  return !rulesFor(policy, name, port).empty();
}

std::vector<HeaderMatch> headersFor(const Policy& policy, std::string_view name, uint16_t port,
                                    std::string_view method, std::string_view target) {
  const std::string_view path = trustedPath(target);
  std::vector<HeaderMatch> matches;
  std::unordered_set<std::string> names;
  for (const HeaderRule* rule : rulesFor(policy, name, port)) {
    const auto& methods = rule->methods;
    if (!methods.empty() && std::ranges::find(methods, method) == methods.end()) continue;
    if (!isUnder(path, rule->pathPrefix)) continue;
    for (const InjectedHeader& header : rule->headers) {
      if (names.insert(lowerCase(header.name)).second) matches.push_back({rule, &header});
    }
  }
  return matches;
}

}  // namespace sandlot::egress
