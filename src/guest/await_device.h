#pragma once

#include <thread>

#include "base/error.h"
#include "base/time.h"

namespace sandlot::guest {

// Calls `find` until it returns something. For the boot only: drivers announce devices late.
template <typename Find>
auto awaitDevice(std::string_view name, Find find) {
  const Deadline deadline = after(20s);
  while (std::chrono::steady_clock::now() < deadline) {
    if (auto device = find()) return device;
    std::this_thread::sleep_for(2ms);
  }
  throw Error(Code::Internal, "cannot find " + std::string(name));
}

}  // namespace sandlot::guest
