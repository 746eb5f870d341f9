#include "control/network/settings.h"

#include "base/enum_names.h"
#include "base/error.h"

namespace sandlot::control {
namespace {

using egress::HeaderRule;
using egress::InjectedHeader;
using egress::UpstreamProxy;
using egress::ValuePart;

constexpr int kFormat = 1;
constexpr auto kPrecedences = enumNames<RequestedPolicy::Precedence>("deny_first", "allow_first");
constexpr auto kPartKinds = enumNames<ValuePart::Kind>("literal", "secret", "reference");
constexpr auto kProxyKinds = enumNames<UpstreamProxy::Kind>("http", "socks5");

template <typename Value>
Value readable(std::optional<Value> value) {
  if (!value) throw Error(Code::Internal, "a stored network policy is damaged; set it again");
  return std::move(*value);
}

template <typename Item, typename Write>
json::array writeEach(const std::vector<Item>& items, Write write) {
  json::array array;
  for (const Item& item : items) array.emplace_back(write(item));
  return array;
}

template <typename Read>
auto readEach(const json::value& array, Read read) {
  std::vector<decltype(read(array))> items;
  for (const json::value& item : array.as_array()) items.push_back(read(item));
  return items;
}

constexpr auto kAsText = [](const auto& item) { return item.text(); };

template <typename Item>
Item parsed(const json::value& text) {
  return readable(Item::parse(text.as_string()));
}

json::object writeHeader(const InjectedHeader& header) {
  const auto writePart = [](const ValuePart& part) {
    return json::object{{"kind", kPartKinds[part.kind]}, {"text", part.text}};
  };
  return {{"name", header.name}, {"value", writeEach(header.value, writePart)}};
}

InjectedHeader readHeader(const json::value& header) {
  const auto readPart = [](const json::value& part) {
    return ValuePart{readable(kPartKinds.find(getText(part, "kind"))), getText(part, "text")};
  };
  return {getText(header, "name"), readEach(header.at("value"), readPart)};
}

json::object writeRule(const HeaderRule& rule) {
  return {{"id", rule.id},
          {"host", rule.host.text()},
          {"port", rule.port},
          {"path_prefix", rule.pathPrefix},
          {"methods", json::value_from(rule.methods)},
          {"headers", writeEach(rule.headers, writeHeader)}};
}

HeaderRule readRule(const json::value& rule) {
  return {.id = getText(rule, "id"),
          .host = parsed<egress::NamePattern>(rule.at("host")),
          .port = get<uint16_t>(rule, "port"),
          .pathPrefix = getText(rule, "path_prefix"),
          .methods = get<std::vector<std::string>>(rule, "methods"),
          .headers = readEach(rule.at("headers"), readHeader)};
}

json::object writeProxy(const UpstreamProxy& proxy) {
  json::object record{{"kind", kProxyKinds[proxy.kind]},
                      {"address", proxy.address.text()},
                      {"username", proxy.username},
                      {"password", proxy.password}};
  if (proxy.tls) {
    record["tls"] = {{"server_name", proxy.tls->serverName}, {"ca", proxy.tls->caCertificate}};
  }
  return record;
}

UpstreamProxy readProxy(const json::value& record) {
  UpstreamProxy proxy{.kind = readable(kProxyKinds.find(getText(record, "kind"))),
                      .address = parsed<egress::HostAndPort>(record.at("address")),
                      .username = getText(record, "username"),
                      .password = getText(record, "password")};
  if (const json::value* tls = record.as_object().if_contains("tls")) {
    proxy.tls = {getText(*tls, "server_name"), getText(*tls, "ca")};
  }
  return proxy;
}

json::object writePolicy(const RequestedPolicy& policy) {
  json::object record{{"precedence", kPrecedences[policy.precedence]},
                      {"allows_by_default", policy.allowsByDefault},
                      {"allow", writeEach(policy.allow, kAsText)},
                      {"deny", writeEach(policy.deny, kAsText)},
                      {"intercepts", policy.intercepts},
                      {"exemptions", writeEach(policy.interceptionExemptions, kAsText)},
                      {"header_rules", writeEach(policy.headerRules, writeRule)}};
  if (policy.proxy) record["proxy"] = writeProxy(*policy.proxy);
  if (policy.resolvers) record["resolvers"] = writeEach(*policy.resolvers, kAsText);
  return record;
}

RequestedPolicy readPolicy(const json::value& record) {
  RequestedPolicy policy{
      .precedence = readable(kPrecedences.find(getText(record, "precedence"))),
      .allowsByDefault = get<bool>(record, "allows_by_default"),
      .allow = readEach(record.at("allow"), parsed<egress::Selector>),
      .deny = readEach(record.at("deny"), parsed<egress::Selector>),
      .intercepts = get<bool>(record, "intercepts"),
      .interceptionExemptions = readEach(record.at("exemptions"), parsed<egress::NamePattern>),
      .headerRules = readEach(record.at("header_rules"), readRule)};
  if (const json::value* proxy = record.as_object().if_contains("proxy")) {
    policy.proxy = readProxy(*proxy);
  }
  if (const json::value* resolvers = record.as_object().if_contains("resolvers")) {
    policy.resolvers = readEach(*resolvers, parsed<egress::Address>);
  }
  return policy;
}

}  // namespace

std::vector<std::string*> RequestedPolicy::secrets() {
  std::vector<std::string*> found;
  for (HeaderRule& rule : headerRules) {
    for (InjectedHeader& header : rule.headers) {
      for (ValuePart& part : header.value) {
        if (part.kind == ValuePart::Kind::Literal) found.push_back(&part.text);
      }
    }
  }
  if (proxy && !proxy->password.empty()) found.push_back(&proxy->password);
  return found;
}

NetworkSettings NetworkSettings::fromRecord(const json::object& record) {
  NetworkSettings settings;
  if (record.empty()) return settings;
  if (record.at("format").to_number<int>() > kFormat) {
    throw Error(Code::FailedPrecondition,
                "a newer Sandlot stored this network policy; upgrade this server to use it");
  }
  if (const json::value* policy = record.if_contains("policy")) {
    settings.policy = readPolicy(*policy);
  }
  settings.profiles = json::value_to<std::vector<std::string>>(record.at("profiles"));
  return settings;
}

json::object NetworkSettings::toRecord() const {
  if (!policy && profiles.empty()) return {};
  json::object record{{"format", kFormat}, {"profiles", json::value_from(profiles)}};
  if (policy) record["policy"] = writePolicy(*policy);
  return record;
}

}  // namespace sandlot::control
