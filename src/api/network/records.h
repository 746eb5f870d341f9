#pragma once

#include "api/call.h"

// A sandbox's `network`, on its way into the record and out of it.
namespace sandlot::api::network {

// Adds the egress profiles that the operator's defaults and the request's header select.
json::object withSelectedProfiles(const Call& call, const json::object& requested);
// Checks what the policy refers to, and seals its secrets. Nothing else may be stored.
Task<json::object> admit(const Call& call, json::object requested);

// Adds `network_policy`, `egress_profiles` and the condition `network_ready` to a native record.
void describe(json::object& answer, const Services& services, const store::Sandbox& sandbox);
void addCounters(json::object& stats, const Services& services, const std::string& sandboxId);

}  // namespace sandlot::api::network
