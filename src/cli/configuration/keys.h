#pragma once

#include <map>

#include "cli/configuration/value.h"
#include "cli/settings.h"

// What each key of the file sets, by its dotted name.
namespace sandlot::cli::configuration {

using Keys = std::map<std::string, void (*)(Settings&, const Value&)>;

inline constexpr int64_t kMaxCapacityMib = int64_t{1} << 32;

// Those outside any table, and [tls] and [sessions].
Keys serverKeys();
// [vmm], [capacity] and [[pools]].
Keys hostKeys();
// [builds] and [images].
Keys buildKeys();
Keys egressKeys();
// [cluster], [postgres], [s3] and [kubernetes].
Keys fleetKeys();

}  // namespace sandlot::cli::configuration
