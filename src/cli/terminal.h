#pragma once

#include "base/async.h"
#include "base/json.h"

// The user's terminal, which is this program's standard input.
namespace sandlot::cli {

// {cols, rows}
json::object terminalSize();
// Returns when the size may have changed. From the first call on, no change is missed.
Task<> terminalResized();

// While it lives, keys reach this program as they are typed. A fatal signal restores the mode too.
class RawMode {
 public:
  RawMode();
  RawMode(const RawMode&) = delete;
  RawMode& operator=(const RawMode&) = delete;
  ~RawMode();
};

}  // namespace sandlot::cli
