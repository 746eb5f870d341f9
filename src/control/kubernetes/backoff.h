#pragma once

#include <stop_token>

#include "base/async.h"
#include "base/error.h"

namespace sandlot::control::kubernetes {

// Sleeps, unless it is stopped.
Task<> rest(Duration duration, std::stop_token stop);

// Spaces out the tries of something that fails, and logs each new cause once.
class Backoff {
 public:
  explicit Backoff(std::string action) : action_(std::move(action)) {}

  void complain(const Error& error);
  Task<> waitAfter(Error error, std::stop_token stop);
  void reset();

 private:
  std::string action_;
  std::string lastCause_;
  Duration delay_{};
};

}  // namespace sandlot::control::kubernetes
