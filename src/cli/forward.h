#pragma once

#include "cli/commands.h"

namespace sandlot::cli {

struct PortPair {
  // "[[HOST:]LOCAL_PORT:]PORT". Throws Code::InvalidRequest.
  static PortPair parse(std::string_view text);

  http::Endpoint local;
  uint16_t guest = 0;
};

// Prints the address that it listens on, and serves until a signal comes or the sandbox is deleted.
Task<int> forwardPort(Api api, std::string reference, PortPair ports);

}  // namespace sandlot::cli
