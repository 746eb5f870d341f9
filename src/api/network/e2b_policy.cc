#include "api/network/e2b_policy.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/network/reading.h"
#include "base/text.h"
#include "control/network/settings.h"

namespace sandlot::api::network {
namespace {

using control::NetworkSettings;
using control::RequestedPolicy;
using egress::HeaderRule;
using egress::Selector;
using egress::ValuePart;

constexpr size_t kMaxValueBytes = 16 << 10;
constexpr size_t kMaxParts = 32;
constexpr size_t kMaxResolvers = 8;
constexpr std::string_view kAnyPlaceholder = "${e2b.";
constexpr std::string_view kSecretPlaceholder = "${e2b.secrets.";
constexpr std::string_view kRedacted = "[redacted]";

const Selector& everything() {
  static const Selector selector = *Selector::parse("0.0.0.0/0");
  return selector;
}

bool listsEverything(const std::vector<Selector>& selectors) {
  return std::ranges::count(selectors, everything()) > 0;
}

bool isName(const Selector& selector) { return selector.pattern() != nullptr; }

void readSelectors(RequestedPolicy& policy, const Field& rules) {
  for (const Field& item : itemsOf(rules["denyOut"], kMaxSelectors)) {
    const auto selector = Selector::parse(item.anyText());
    if (!selector || isName(*selector)) {
      refuseText(item, "an address or a CIDR range; only allowOut takes domains");
    }
    if (*selector != everything() || !listsEverything(policy.deny))
      policy.deny.push_back(*selector);
  }
  const bool deniesAll = listsEverything(policy.deny);
  for (const Field& item : itemsOf(rules["allowOut"], kMaxSelectors)) {
    const auto selector = Selector::parse(item.anyText());
    if (!selector) refuseText(item, egress::kSelectorForms);
    if (isName(*selector) && !deniesAll) {
      item.refuse(
          fmt::format("is the domain {}, so denyOut must hold 0.0.0.0/0 (ALL_TRAFFIC) to "
                      "block everything else",
                      quote(item.anyText())));
    }
    policy.allow.push_back(*selector);
  }
}

// No error repeats the value, which is a secret.
std::vector<ValuePart> readValue(const Field& field) {
  const std::string whole = field.text(kMaxValueBytes);
  const auto isControl = [](unsigned char byte) {
    return (byte < ' ' && byte != '\t') || byte == 0x7f;
  };
  if (std::ranges::any_of(whole, isControl))
    field.refuse("must not hold a control character, such as a line break");
  if (whole.find(kRedacted) != whole.npos) {
    field.refuse("holds the mark that stands for hidden text in answers; send the real value");
  }
  std::vector<ValuePart> parts;
  for (std::string_view rest = whole; !rest.empty();) {
    if (parts.size() == kMaxParts)
      field.refuse(fmt::format("has over {} pieces of text and placeholders", kMaxParts));
    if (const size_t length = std::min(rest.find(kAnyPlaceholder), rest.size()); length > 0) {
      parts.push_back({ValuePart::Kind::Literal, std::string(rest.substr(0, length))});
      rest.remove_prefix(length);
      continue;
    }
    const size_t end = rest.find('}');
    if (!rest.starts_with(kSecretPlaceholder) || end == rest.npos ||
        end == kSecretPlaceholder.size()) {
      field.refuse(
          "holds a placeholder that is not supported; the one form is ${e2b.secrets.NAME}");
    }
    const size_t start = kSecretPlaceholder.size();
    parts.push_back({ValuePart::Kind::SecretName, std::string(rest.substr(start, end - start))});
    rest.remove_prefix(end + 1);
  }
  return parts;
}

std::vector<HeaderRule> readHeaderRules(const Field& field) {
  std::vector<HeaderRule> rules;
  for (const auto& [domain, list] : field.entries(kMaxHeaderRules)) {
    const auto host = egress::NamePattern::parse(domain);
    if (!host || host->text() == "*") {
      list.refuse("must be under a domain such as example.com or *.example.com");
    }
    for (const Field& item : itemsOf(list, kMaxHeaderRules)) {
      item.allowOnly({"transform"});
      const Field transform = item.part("transform");
      if (!transform) continue;
      transform.allowOnly({"headers"});
      if (!transform.part("headers")) continue;
      HeaderRule rule{.id = host->text(), .host = *host};
      for (const auto& [name, value] : transform.part("headers").entries(kMaxHeadersPerRule)) {
        addHeader(rule, {std::string(name), readValue(value)}, value);
      }
      if (!rule.headers.empty()) rules.push_back(std::move(rule));
    }
    if (rules.size() > kMaxHeaderRules) {
      field.refuse(fmt::format("may hold at most {} rules in all", kMaxHeaderRules));
    }
  }
  // The engine takes a header from the first rule that has it. Here the closest domain wins, and
  // within a domain the last rule.
  std::ranges::reverse(rules);
  std::ranges::stable_sort(rules, std::greater(), [](const HeaderRule& rule) {
    return rule.host.isWildcard() ? rule.host.text().size() : SIZE_MAX;
  });
  return rules;
}

egress::UpstreamProxy readProxy(const Field& field) {
  const auto address = egress::HostAndPort::parse(field["address"].anyText());
  // It is not repeated, in case it is a URL with a password.
  if (!address) field["address"].refuse("must be host:port, as in proxy.example.com:1080");
  egress::UpstreamProxy proxy{.address = *address,
                              .username = field["username"].textOrEmpty(255),
                              .password = field["password"].textOrEmpty(255)};
  if (proxy.username.empty() && !proxy.password.empty())
    field["password"].refuse("needs a username");
  if (const Field tls = field["tls"]) {
    const egress::UpstreamProxy::Tls settings{tls["serverName"].textOrEmpty(253),
                                              tls["caCert"].textOrEmpty(64 << 10)};
    if (!settings.serverName.empty() && !egress::HostAndPort::parse(settings.serverName, 1)) {
      refuseText(tls["serverName"], "a name such as proxy.example.com");
    }
    if (!settings.caCertificate.empty() &&
        settings.caCertificate.find("-----BEGIN CERTIFICATE-----") == std::string::npos) {
      tls["caCert"].refuse("must hold certificates in PEM form");
    }
    if (tls["enabled"].boolean()) proxy.tls = settings;
  }
  return proxy;
}

void readResolvers(RequestedPolicy& policy, const Field& list) {
  std::vector<egress::Address> resolvers;
  for (const Field& item : list.items(0, kMaxResolvers)) {
    const auto address = egress::Address::parse(item.anyText());
    if (!address) refuseText(item, "an address such as 192.0.2.53");
    resolvers.push_back(*address);
  }
  // In E2B, an empty list takes DNS away only from a sandbox with a list of allowed domains.
  if (!resolvers.empty() || std::ranges::any_of(policy.allow, isName)) policy.resolvers = resolvers;
}

json::array texts(const auto& items) {
  json::array list;
  for (const auto& item : items) list.emplace_back(item.text());
  return list;
}

json::object headerRulesJson(const std::vector<HeaderRule>& rules) {
  json::object byDomain;
  for (const HeaderRule& rule : rules) {
    json::object headers;
    for (const auto& [name, parts] : rule.headers) {
      std::string shown;
      for (const auto& [kind, text] : parts) {
        shown += kind == ValuePart::Kind::SecretName
                     ? fmt::format("{}{}}}", kSecretPlaceholder, text)
                     : std::string(kRedacted);
      }
      headers[name] = shown;
    }
    json::object item;
    item["transform"].emplace_object()["headers"] = std::move(headers);
    json::array& list = byDomain.emplace(rule.host.text(), json::array()).first->value().as_array();
    list.emplace(list.begin(), std::move(item));
  }
  return byDomain;
}

json::object proxyJson(const egress::UpstreamProxy& proxy) {
  json::object result{{"address", proxy.address.text()}};
  if (!proxy.username.empty()) result["username"] = proxy.username;
  if (proxy.tls) {
    json::object& tls = result["tls"].emplace_object();
    tls["enabled"] = true;
    if (!proxy.tls->serverName.empty()) tls["serverName"] = proxy.tls->serverName;
    if (!proxy.tls->caCertificate.empty()) tls["caCert"] = proxy.tls->caCertificate;
  }
  return result;
}

RequestedPolicy allowFirst() { return {.precedence = RequestedPolicy::Precedence::AllowFirst}; }

RequestedPolicy shownPolicy(const json::object& record) {
  const auto settings = readableSettings(record);
  if (!settings) return {.allowsByDefault = false};
  return settings->policy.value_or(RequestedPolicy());
}

}  // namespace

json::object readE2bPolicy(const Field& rules, std::optional<bool> allowsInternet) {
  RequestedPolicy policy = allowFirst();
  if (allowsInternet == false) policy.deny.push_back(everything());
  if (rules) {
    readSelectors(policy, rules);
    if (const Field field = rules["rules"]) policy.headerRules = readHeaderRules(field);
    if (const Field field = rules["egressProxy"]) policy.proxy = readProxy(field);
    if (const Field field = rules["dnsServers"]) readResolvers(policy, field);
  }
  policy.intercepts = !policy.headerRules.empty();
  json::object record = NetworkSettings{std::move(policy)}.toRecord();
  return record == openE2bPolicy() ? json::object() : record;
}

json::object openE2bPolicy() { return NetworkSettings{allowFirst()}.toRecord(); }

json::object e2bPolicyJson(const json::object& record) {
  RequestedPolicy policy = shownPolicy(record);
  if (!policy.allowsByDefault && !listsEverything(policy.deny)) policy.deny.push_back(everything());
  json::object result;
  if (!policy.allow.empty()) result["allowOut"] = texts(policy.allow);
  if (!policy.deny.empty()) result["denyOut"] = texts(policy.deny);
  if (!policy.headerRules.empty()) result["rules"] = headerRulesJson(policy.headerRules);
  if (policy.proxy) result["egressProxy"] = proxyJson(*policy.proxy);
  if (policy.resolvers) result["dnsServers"] = texts(*policy.resolvers);
  return result;
}

bool deniesByDefault(const json::object& record) {
  const RequestedPolicy policy = shownPolicy(record);
  return !policy.allowsByDefault || listsEverything(policy.deny);
}

}  // namespace sandlot::api::network
