#include "control/network/policies.h"

#include <fmt/format.h>

#include <set>

#include "base/text.h"
#include "control/network/settings.h"
#include "egress/policy/options.h"

namespace sandlot::control {
namespace {

void addRules(egress::Policy& policy, bool allows, const std::vector<egress::Selector>& selectors,
              std::string_view origin) {
  for (const egress::Selector& selector : selectors) {
    policy.rules.push_back(
        {allows, selector,
         fmt::format("{}{} {}", origin, allows ? "allow" : "deny", selector.text())});
  }
}

egress::Policy toPolicy(const RequestedPolicy& requested) {
  egress::Policy policy{.allowsByDefault = requested.allowsByDefault,
                        .headerRules = requested.headerRules,
                        .interceptionExemptions = requested.interceptionExemptions,
                        .proxy = requested.proxy,
                        .resolvers = requested.resolvers};
  const bool allowFirst = requested.precedence == RequestedPolicy::Precedence::AllowFirst;
  for (const bool allows : {allowFirst, !allowFirst}) {
    addRules(policy, allows, allows ? requested.allow : requested.deny, "");
  }
  return policy;
}

// A profile comes after the tenant's own rules, so it never opens what they deny.
void addProfile(egress::Policy& policy, const std::string& name, const egress::Options& options) {
  const auto found = options.profiles.find(name);
  if (found == options.profiles.end()) {
    throw Error(Code::ServiceUnavailable,
                fmt::format("the egress profile {} is no longer defined; the operator must add "
                            "[egress.profiles.{}] to the configuration again",
                            quote(name), name));
  }
  addRules(policy, true, found->second.allow, fmt::format("profile {}: ", name));
  for (const egress::NamePattern& exemption : found->second.interceptionExemptions) {
    policy.interceptionExemptions.push_back(exemption);
  }
}

// They are checked again when dialled, which also covers a proxy that is given by name.
void refuseGuardedServers(const RequestedPolicy& policy, const egress::Guard& guard) {
  const auto check = [&](std::string_view role, const egress::Address& address) {
    if (const auto why = guard.refusal(address)) {
      throw Error(Code::InvalidRequest,
                  fmt::format("the {} {} is out of a sandbox's reach ({}); only the operator can "
                              "open it, with [egress] allow_private",
                              role, address.text(), *why));
    }
  };
  if (policy.proxy) {
    if (const auto address = egress::Address::parse(policy.proxy->address.host)) {
      check("proxy", *address);
    }
  }
  if (!policy.resolvers) return;
  for (const egress::Address& address : *policy.resolvers) check("DNS server", address);
}

[[noreturn]] void refuseAdjustment(std::string_view word, const egress::Options& options) {
  std::string known;
  for (const auto& [name, profile] : options.profiles) known += (known.empty() ? "" : ", ") + name;
  throw Error(Code::InvalidRequest,
              fmt::format("{} must be +NAME or -NAME of an egress profile; this server has {}",
                          quote(word), known.empty() ? "none" : known));
}

}  // namespace

NetworkPolicies::NetworkPolicies(const egress::Options& options, Sealer sealer)
    : options_(std::make_shared<egress::Options>(options)), sealer_(std::move(sealer)) {}

Task<std::shared_ptr<const egress::Policy>> NetworkPolicies::compile(std::string organizationId,
                                                                     json::object network) {
  co_return std::make_shared<egress::Policy>(build(organizationId, network));
}

std::optional<Error> NetworkPolicies::problemWith(const std::string& organizationId,
                                                  const json::object& network) const {
  try {
    build(organizationId, network);
    return std::nullopt;
  } catch (const std::exception&) {
    return Error::current();
  }
}

egress::Policy NetworkPolicies::build(const std::string& organizationId,
                                      const json::object& network) const {
  const NetworkSettings settings = NetworkSettings::fromRecord(network);
  RequestedPolicy requested = settings.policy.value_or(RequestedPolicy());
  for (std::string* secret : requested.secrets()) *secret = sealer_.open(organizationId, *secret);
  egress::Policy policy = toPolicy(requested);
  policy.organizationId = organizationId;
  for (const std::string& name : settings.profiles) addProfile(policy, name, *options_);
  return policy;
}

json::object NetworkPolicies::seal(const std::string& organizationId,
                                   const json::object& requested) const {
  NetworkSettings settings = NetworkSettings::fromRecord(requested);
  if (!settings.policy) return requested;
  const auto& resolvers = settings.policy->resolvers;
  if (options_->proxy && resolvers && !resolvers->empty()) {
    throw Error(Code::InvalidRequest,
                "dnsServers cannot be used here, because lookups would bypass the operator's "
                "[egress] upstream_proxy; leave it out to use this server's resolvers");
  }
  refuseGuardedServers(*settings.policy, egress::Guard(options_->allowPrivate));
  for (std::string* secret : settings.policy->secrets()) {
    *secret = sealer_.seal(organizationId, *secret);
  }
  return settings.toRecord();
}

std::vector<std::string> NetworkPolicies::selectProfiles(std::string_view adjustments) const {
  std::set<std::string> selected;
  for (const auto& [name, profile] : options_->profiles) {
    if (profile.isDefault) selected.insert(name);
  }
  for (const std::string_view word : split(adjustments, ' ')) {
    if (word.empty()) continue;
    const std::string name(word.substr(1));
    if ((word[0] != '+' && word[0] != '-') || !options_->profiles.contains(name)) {
      refuseAdjustment(word, *options_);
    }
    if (word[0] == '+') {
      selected.insert(name);
    } else {
      selected.erase(name);
    }
  }
  return {selected.begin(), selected.end()};
}

json::object withTemplateDefault(const json::object& requested, const json::object& ofTemplate) {
  NetworkSettings settings = NetworkSettings::fromRecord(requested);
  if (!settings.policy) settings.policy = NetworkSettings::fromRecord(ofTemplate).policy;
  return settings.toRecord();
}

json::object withProfilesOf(const json::object& network, const json::object& earlier) {
  NetworkSettings settings = NetworkSettings::fromRecord(network);
  // Only this is read of the earlier record, so that a damaged policy can still be replaced.
  settings.profiles = getOptional<std::vector<std::string>>(earlier, "profiles")
                          .value_or(std::vector<std::string>());
  return settings.toRecord();
}

std::vector<std::string> credentialReferencesOf(const json::object& network) {
  const NetworkSettings settings = NetworkSettings::fromRecord(network);
  if (!settings.policy) return {};
  std::set<std::string> ids;
  for (const egress::HeaderRule& rule : settings.policy->headerRules) {
    for (const egress::InjectedHeader& header : rule.headers) {
      for (const auto& [kind, text] : header.value) {
        if (kind == egress::ValuePart::Kind::CredentialReference) ids.insert(text);
      }
    }
  }
  return {ids.begin(), ids.end()};
}

}  // namespace sandlot::control
