#pragma once

#include "base/async.h"
#include "base/json.h"

namespace sandlot::vmm::firecracker {

inline constexpr Duration kPatience = 60s;

struct Request {
  std::string method;
  std::string path;
  json::object body;
  Duration patience = kPatience;
};

// Makes one call to the API on that socket, over a connection of its own, and returns the answer's
// body. Firecracker's refusal is an Error for which isRefusal() holds.
Task<std::string> call(fs::path socket, Request request);
bool isRefusal(const Error& error);

}  // namespace sandlot::vmm::firecracker
