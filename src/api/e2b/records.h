#pragma once

#include "api/call.h"

// A sandbox as E2B's clients see it.
namespace sandlot::api::e2b {

// What a create and a connect answer.
json::object handleOf(const Call& call, const std::string& sandboxId,
                      const std::string& templateName, const store::Inbound& inbound);
json::object networkOf(const store::Inbound& inbound, const json::object& outbound);

}  // namespace sandlot::api::e2b
