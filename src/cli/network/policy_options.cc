#include "api/network/native_policy.h"
#include "cli/configuration.h"
#include "cli/network/commands.h"
#include "egress/policy/selector.h"

namespace sandlot::cli {
namespace {

constexpr std::string_view kField = "network_policy";

struct PolicyFlags {
  json::array allow;
  json::array deny;
  std::optional<std::string> otherwise;

  json::object policy() const {
    // An allow list is of no use unless the rest is denied.
    json::object egress{{"default_action", otherwise.value_or(allow.empty() ? "allow" : "deny")},
                        {"allow", allow},
                        {"deny", deny}};
    return {{"version", "v1"}, {"egress", std::move(egress)}};
  }
};

json::object readSelector(const std::string& given) {
  const auto selector = egress::Selector::parse(given);
  Options::require(selector.has_value(),
                   fmt::format("{} must be {}", quote(given), egress::kSelectorForms));
  return api::selectorJson(*selector);
}

json::value readPolicyFile(const std::string& path) {
  const std::string text = readSmallFile(path, "a policy");
  Options::require(!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF"),
                   path + " is UTF-16; save it as UTF-8");
  try {
    json::value policy = api::parseJson(text);
    api::readNetworkPolicy(api::Field(policy));
    return policy;
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}: {}", path, error.what()));
  }
}

}  // namespace

void addNetworkOptions(Commands& commands, Options& options, json::object& request) {
  auto& flags = commands.keep<PolicyFlags>();
  options.add("--allow", "HOST[:PORTS]", "Reach only such a name, address or range; repeatable",
              [&](const std::string& given) {
                flags.allow.emplace_back(readSelector(given));
                request[kField] = flags.policy();
              });
  options.add("--deny", "HOST[:PORTS]", "Never reach this, even if allowed; repeatable",
              [&](const std::string& given) {
                flags.deny.emplace_back(readSelector(given));
                request[kField] = flags.policy();
              });
  options.add("--egress", "allow|deny", "For all other traffic (deny if there is an --allow)",
              [&](const std::string& given) {
                flags.otherwise = lowerCase(given);
                Options::require(flags.otherwise == "allow" || flags.otherwise == "deny",
                                 quote(given) + " is not one of allow|deny");
                request[kField] = flags.policy();
              });
  options.add("--network-policy", "FILE", "A whole policy, as JSON", [&](const std::string& given) {
    Options::require(!request.contains(kField), "give one policy, in one file");
    request[kField] = readPolicyFile(given);
  });
  for (const char* other : {"--allow", "--deny", "--egress"}) {
    options.excludeEachOther("--network-policy", other);
  }
}

}  // namespace sandlot::cli
