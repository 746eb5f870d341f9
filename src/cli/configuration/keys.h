#pragma once

#include <map>

#include "cli/configuration/value.h"
#include "cli/settings.h"

// What each key of the file sets, by its dotted name.
namespace sandlot::cli::configuration {

// The texts are Markdown, for the reference that `./dev docs` writes.
struct Key {
  const char* usual;  // What holds without it.
  const char* meaning;
  void (*set)(Settings&, const Value&);
};
using Keys = std::map<std::string, Key>;

const Keys& allKeys();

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
