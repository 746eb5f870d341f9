#include "api/network/records.h"

#include <fmt/format.h>

#include "api/network/native_policy.h"
#include "api/network/reading.h"
#include "base/text.h"
#include "control/network/policies.h"
#include "control/network/settings.h"
#include "control/secrets/secrets.h"
#include "egress/network.h"

namespace sandlot::api::network {
namespace {

constexpr std::string_view kProfilesHeader = "X-Space-Egress-Profiles";

json::object readiness(const Services& services, const store::Sandbox& sandbox) {
  const auto condition = [](bool holds, std::string_view reason, std::string_view message) {
    return json::object{{"condition_type", "network_ready"},
                        {"status", holds ? "true" : "false"},
                        {"reason", reason},
                        {"message", message}};
  };
  if (const auto problem = services.network->problemWith(sandbox.organizationId, sandbox.network)) {
    return condition(false, "policy_not_applied",
                     fmt::format("nothing gets out, because {}", validUtf8(problem->what())));
  }
  const std::string_view state = store::kStateNames[sandbox.state];
  return sandbox.state == store::State::Running
             ? condition(true, "policy_applied", "the network policy is in force")
             : condition(false, state, fmt::format("the sandbox is {}", state));
}

}  // namespace

json::object withSelectedProfiles(const Call& call, const json::object& requested) {
  auto settings = control::NetworkSettings::fromRecord(requested);
  const auto words = call.exchange.request().headers.list(kProfilesHeader);
  try {
    settings.profiles =
        call.services.network->selectProfiles(fmt::to_string(fmt::join(words, " ")));
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("in {}, {}", kProfilesHeader, error.what()));
  }
  return settings.toRecord();
}

Task<json::object> admit(const Call& call, json::object requested) {
  const std::string& organizationId = call.caller.organizationId;
  const std::vector<std::string> references = control::credentialReferencesOf(requested);
  if (!references.empty())
    co_await call.services.secrets->requireReferences(organizationId, references);
  co_return call.services.network->seal(organizationId, requested);
}

void describe(json::object& answer, const Services& services, const store::Sandbox& sandbox) {
  answer["conditions"].as_array().emplace_back(readiness(services, sandbox));
  const auto settings = readableSettings(sandbox.network);
  answer["network_policy"] = settings ? networkPolicyJson(sandbox.network) : json::value();
  answer["egress_profiles"] =
      settings ? json::value_from(settings->profiles) : json::value(json::array());
}

void addCounters(json::object& stats, const Services& services, const std::string& sandboxId) {
  const egress::Counters counters = services.sandboxes.network().counters(sandboxId);
  // The gateway is at the other end of the link, over which the other figures have just come.
  stats["net_gateway_reachable"] = true;
  stats["network_tx_bytes"] = counters.bytesSent;
  stats["network_rx_bytes"] = counters.bytesReceived;
  stats["bytes_forwarded"] = counters.bytesSent + counters.bytesReceived;
  stats["tcp_active_connections"] = counters.tcpOpen;
  stats["tcp_total_connections"] = counters.tcpTotal;
  stats["tcp_denied_connections"] = counters.tcpDenied;
  stats["udp_active_mappings"] = counters.udpOpen;
}

}  // namespace sandlot::api::network
