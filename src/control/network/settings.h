#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "egress/policy/policy.h"

namespace sandlot::control {

// What a tenant asked for, through either API.
struct RequestedPolicy {
  // The native API's rules go the first way, and E2B's the second.
  enum class Precedence { DenyFirst, AllowFirst };

  Precedence precedence = Precedence::DenyFirst;
  bool allowsByDefault = true;
  std::vector<egress::Selector> allow;
  std::vector<egress::Selector> deny;
  bool intercepts = false;
  std::vector<egress::NamePattern> interceptionExemptions;
  std::vector<egress::HeaderRule> headerRules;
  std::optional<egress::UpstreamProxy> proxy;
  std::optional<std::vector<egress::Address>> resolvers;

  // Literal header text and the proxy's password, which a stored record holds sealed.
  std::vector<std::string*> secrets();
};

// The `network` of a record.
struct NetworkSettings {
  std::optional<RequestedPolicy> policy;  // Without one, the public internet is allowed.
  std::vector<std::string> profiles;

  // Refuses a newer format.
  static NetworkSettings fromRecord(const json::object& record);
  json::object toRecord() const;
};

}  // namespace sandlot::control
