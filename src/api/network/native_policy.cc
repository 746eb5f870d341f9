#include "api/network/native_policy.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/network/reading.h"
#include "base/text.h"
#include "control/network/settings.h"

namespace sandlot::api {
namespace {

using namespace network;
using control::RequestedPolicy;
using egress::HeaderRule;
using egress::NamePattern;
using egress::PortRange;
using egress::Range;
using egress::Selector;
using egress::ValuePart;

constexpr auto kActions = enumNames<bool>("deny", "allow");
constexpr auto kSwitch = enumNames<bool>("off", "on");
constexpr auto kMethods =
    enumNames<size_t>("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS");

NamePattern readName(const Field& field, bool isWildcard) {
  const auto pattern = NamePattern::parse(field.anyText());
  if (!pattern || pattern->isWildcard() != isWildcard) {
    refuseText(field, isWildcard ? "a wildcard such as *.example.com"
                                 : "a name such as example.com, without scheme, port, path or '*'");
  }
  return *pattern;
}

Range readRange(const Field& field, bool hasPrefix) {
  const std::string_view text = field.anyText();
  const auto range = Range::parse(text);
  if (!range || (text.find('/') != text.npos) != hasPrefix) {
    refuseText(field, hasPrefix ? "a range such as 192.0.2.0/24" : "an address such as 192.0.2.1");
  }
  return *range;
}

PortRange readPorts(const Field& field) {
  if (!field.value().is_string()) {
    const auto port = static_cast<uint16_t>(field.integer(1, UINT16_MAX));
    return {port, port};
  }
  const auto ports = PortRange::parse(field.anyText());
  if (!ports) refuseText(field, "a port from 1 to 65535, or a range such as 8000-8100");
  return *ports;
}

Selector readSelector(const Field& field) {
  const auto entries = field.entries(SIZE_MAX);
  const auto isKind = [](const auto& entry) { return entry.second && entry.first != "ports"; };
  const auto found = std::ranges::find_if(entries, isKind);
  const auto refuse = [&] {
    field.refuse(
        fmt::format("is {}, and must have exactly one of ip, cidr, domain and "
                    "wildcard_domain, and optionally ports",
                    quote(json::serialize(field.value()))));
  };
  if (std::ranges::count_if(entries, isKind) != 1) refuse();
  const std::string_view kind = found->first;
  Selector selector;
  if (kind == "ip" || kind == "cidr") {
    selector.hosts = readRange(field.part(kind), kind == "cidr");
  } else if (kind == "domain" || kind == "wildcard_domain") {
    selector.hosts = readName(field.part(kind), kind == "wildcard_domain");
  } else {
    refuse();
  }
  if (const Field ports = field.part("ports")) {
    for (const Field& item : ports.items(1, Selector::kMaxPorts)) {
      selector.ports.push_back(readPorts(item));
    }
  }
  return selector;
}

std::vector<Selector> readSelectors(const Field& list) {
  std::vector<Selector> selectors;
  for (const Field& item : itemsOf(list, kMaxSelectors)) {
    if (!item.value().is_object()) {
      item.refuse(fmt::format(R"(is {}, and must be an object such as {{"domain":"example.com"}})",
                              quote(json::serialize(item.value()))));
    }
    selectors.push_back(readSelector(item));
  }
  return selectors;
}

void readDestination(HeaderRule& rule, const Field& destination) {
  destination.allowOnly({"exact_host", "port", "path_prefix"});
  rule.host = readName(destination.part("exact_host"), false);
  if (const Field port = destination.part("port")) {
    rule.port = static_cast<uint16_t>(port.integer(1, UINT16_MAX));
  }
  if (const Field prefix = destination.part("path_prefix")) {
    rule.pathPrefix = prefix.text(2048);
    const auto fits = [](char letter) {
      return letter > ' ' && letter < 0x7f && letter != '?' && letter != '#';
    };
    if (!rule.pathPrefix.starts_with('/') || !std::ranges::all_of(rule.pathPrefix, fits)) {
      prefix.refuse("must be a percent-encoded path without a query, as in /v1");
    }
  }
}

HeaderRule readCredentialRule(const Field& field) {
  field.allowOnly(
      {"rule_id", "destination", "credential_header_bindings", "supported_http_methods"});
  HeaderRule rule{.id = field.part("rule_id").nonEmptyText(128)};
  readDestination(rule, field.part("destination"));
  for (const Field& binding :
       field.part("credential_header_bindings").items(1, kMaxHeadersPerRule)) {
    binding.allowOnly({"header_name", "credential_reference_id"});
    const Field name = binding.part("header_name");
    const ValuePart reference{ValuePart::Kind::CredentialReference,
                              lowerCase(binding.part("credential_reference_id").nonEmptyText(64))};
    addHeader(rule, {std::string(name.anyText()), {reference}}, name);
  }
  if (const Field methods = field.part("supported_http_methods")) {
    for (const Field& method : methods.items(1, 16)) {
      rule.methods.emplace_back(kMethods[method.choice(kMethods)]);
    }
  }
  return rule;
}

void readInterception(RequestedPolicy& policy, const Field& field) {
  if (const Field setting = field["tls_interception"]) policy.intercepts = setting.choice(kSwitch);
  for (const Field& item : itemsOf(field["tls_interception_exemptions"], kMaxSelectors)) {
    policy.interceptionExemptions.push_back(readName(item, item.anyText().starts_with('*')));
  }
  for (const Field& item : itemsOf(field["network_credential_rules"], kMaxHeaderRules)) {
    HeaderRule rule = readCredentialRule(item);
    if (!policy.intercepts) item.refuse("needs tls_interception to be 'on'");
    if (std::ranges::count(policy.headerRules, rule.id, &HeaderRule::id) > 0) {
      item.refuse(fmt::format("repeats the rule_id {}", quote(rule.id)));
    }
    for (const NamePattern& exemption : policy.interceptionExemptions) {
      if (exemption.matches(rule.host.text())) {
        item.refuse(fmt::format("is for {}, which is exempt from interception", rule.host.text()));
      }
    }
    policy.headerRules.push_back(std::move(rule));
  }
}

json::array selectorsJson(const std::vector<Selector>& selectors) {
  json::array list;
  for (const Selector& selector : selectors) list.emplace_back(selectorJson(selector));
  return list;
}

json::object credentialRuleJson(const HeaderRule& rule) {
  json::object destination{{"exact_host", rule.host.text()}, {"port", rule.port}};
  if (!rule.pathPrefix.empty()) destination["path_prefix"] = rule.pathPrefix;
  json::array bindings;
  for (const auto& [name, value] : rule.headers) {
    bindings.emplace_back(
        json::object{{"header_name", name}, {"credential_reference_id", value.at(0).text}});
  }
  json::object result{{"rule_id", rule.id},
                      {"destination", std::move(destination)},
                      {"credential_header_bindings", std::move(bindings)}};
  if (!rule.methods.empty()) result["supported_http_methods"] = json::value_from(rule.methods);
  return result;
}

}  // namespace

json::object readNetworkPolicy(const Field& field) {
  field.allowOnly({"version", "egress", "tls_interception", "tls_interception_exemptions",
                   "network_credential_rules"});
  if (const Field version = field["version"]) version.choice(enumNames<int>("v1"));
  RequestedPolicy policy;
  if (const Field egress = field["egress"]) {
    egress.allowOnly({"default_action", "allow", "deny"});
    policy.allowsByDefault = egress["default_action"].choice(kActions);
    policy.allow = readSelectors(egress["allow"]);
    policy.deny = readSelectors(egress["deny"]);
  }
  readInterception(policy, field);
  return control::NetworkSettings{std::move(policy)}.toRecord();
}

json::value networkPolicyJson(const json::object& record) {
  const auto policy = control::NetworkSettings::fromRecord(record).policy;
  if (!policy) return nullptr;
  json::object egress{{"default_action", kActions[policy->allowsByDefault]},
                      {"allow", selectorsJson(policy->allow)},
                      {"deny", selectorsJson(policy->deny)}};
  json::array exemptions;
  for (const NamePattern& name : policy->interceptionExemptions)
    exemptions.emplace_back(name.text());
  json::array rules;
  if (policy->precedence == RequestedPolicy::Precedence::AllowFirst) {
    // No request takes this field, so E2B's rules cannot come back with another meaning.
    egress["precedence"] = "allow_first";
  } else {
    for (const HeaderRule& rule : policy->headerRules) rules.emplace_back(credentialRuleJson(rule));
  }
  return json::object{{"version", "v1"},
                      {"egress", std::move(egress)},
                      {"tls_interception", kSwitch[policy->intercepts]},
                      {"tls_interception_exemptions", std::move(exemptions)},
                      {"network_credential_rules", std::move(rules)}};
}

json::object selectorJson(const Selector& selector) {
  json::object result;
  if (const NamePattern* pattern = selector.pattern()) {
    result[pattern->isWildcard() ? "wildcard_domain" : "domain"] = pattern->text();
  } else {
    const std::string text = selector.range()->text();
    result[text.find('/') == text.npos ? "ip" : "cidr"] = text;
  }
  json::array ports;
  for (const PortRange& item : selector.ports) {
    ports.push_back(item.first == item.last ? json::value(item.first) : json::value(item.text()));
  }
  if (!ports.empty()) result["ports"] = std::move(ports);
  return result;
}

}  // namespace sandlot::api
