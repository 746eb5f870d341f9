#pragma once

#include "api/json_reader.h"

// The outgoing half of E2B's `network`, to and from the `network` of a record.
namespace sandlot::api::network {

// `rules` may be absent. Empty if nothing is asked for.
json::object readE2bPolicy(const Field& rules, std::optional<bool> allowsInternet);
// A record with a policy that allows the public internet, whatever the template's default.
json::object openE2bPolicy();

// Without passwords and literal header text.
json::object e2bPolicyJson(const json::object& record);
bool deniesByDefault(const json::object& record);

}  // namespace sandlot::api::network
