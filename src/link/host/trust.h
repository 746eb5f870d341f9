#pragma once

#include <string>

#include "base/async.h"

namespace sandlot::link {

class Agent;

// Adds a certificate authority to the guest's trust stores, and to later commands' environment.
Task<> installTrust(const Agent& agent, std::string certificate, std::string subjectHash);

}  // namespace sandlot::link
