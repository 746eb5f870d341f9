#pragma once

#include "api/json_reader.h"

namespace sandlot::egress {
struct Selector;
}

// The native API's `network_policy`, to and from the `network` of a record.
namespace sandlot::api {

json::object readNetworkPolicy(const Field& field);
// Null if the record sets no policy.
json::value networkPolicyJson(const json::object& record);

json::object selectorJson(const egress::Selector& selector);

}  // namespace sandlot::api
