#include "cli/configuration/fleet.h"

#include <algorithm>

#include "base/text.h"

namespace sandlot::cli {
namespace {

constexpr size_t kMaxNodeNameBytes = 253;

// Empty if there is none.
std::string settingThatNeedsFleet(const Settings& settings) {
  if (settings.role != Role::All) return fmt::format("the role {}", kRoleNames[settings.role]);
  if (!settings.postgres.passwordFile.empty()) return "postgres.password_file";
  if (!settings.cluster.secretFile.empty()) return "cluster.secret_file";
  if (!settings.s3.bucket.empty() || !settings.s3.endpoint.empty()) return "[s3]";
  return settings.kubernetes.enabled ? "kubernetes.enabled" : "";
}

void requireSetting(bool isThere, const std::string& problem) {
  if (!isThere) throw Error(Code::InvalidRequest, problem);
}

}  // namespace

http::Endpoint advertisedEndpoint(const std::string& text, uint16_t defaultPort) {
  const bool isBareIpv6 = std::ranges::count(text, ':') > 1 && !text.starts_with('[');
  const std::string host = isBareIpv6 ? "[" + text + "]" : text;
  const bool hasPort = host.find(':') != std::string::npos && !host.ends_with(']');
  return http::Endpoint::parse(hasPort ? host : fmt::format("{}:{}", host, defaultPort));
}

void checkAdvertised(const std::string& text) {
  const std::string problem =
      quote(text) + " is not a host that gateways could reach, such as 10.0.0.5 or node-1:8070";
  http::Endpoint endpoint;
  try {
    endpoint = advertisedEndpoint(text, 1);
  } catch (const Error&) {
    throw Error(Code::InvalidRequest, problem);
  }
  requireSetting(endpoint.port != 0 && endpoint.host != "0.0.0.0" && endpoint.host != "::",
                 problem);
}

void checkNodeName(const std::string& name) {
  const bool isWord =
      lowerCase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") == name.npos;
  requireSetting(isWord && !name.empty() && name.size() <= kMaxNodeNameBytes,
                 fmt::format("{} is not a node's name, which has 1 to {} letters, digits, '.', '-' "
                             "and '_'",
                             quote(name), kMaxNodeNameBytes));
}

void checkRole(const Settings& settings) {
  if (!settings.isInFleet()) {
    const std::string stray = settingThatNeedsFleet(settings);
    return requireSetting(stray.empty(), stray +
                                             " is for a fleet, which needs postgres.url; set that "
                                             "too, or leave this out for a standalone server");
  }
  requireSetting(!settings.cluster.secretFile.empty(),
                 "with postgres.url this is a fleet, which needs cluster.secret_file; give all its "
                 "processes the same one, made with `openssl rand -hex 32`");
  requireSetting(!settings.runsVms() || !settings.s3.bucket.empty(),
                 "a node of a fleet needs s3.bucket, where it keeps templates and sandboxes; set "
                 "that, or pass --role gateway");
}

}  // namespace sandlot::cli
