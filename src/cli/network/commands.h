#pragma once

#include "cli/options.h"

namespace sandlot::cli {

// --allow, --deny, --egress and --network-policy. Once one is given, `request` has a
// "network_policy". It must live as long as `commands`.
void addNetworkOptions(Commands& commands, Options& options, json::object& request);

// `sandlot network ...`
void declareNetworkCommands(Commands& commands);

}  // namespace sandlot::cli
