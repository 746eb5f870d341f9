#pragma once

#include <string>
#include <unordered_map>

#include "base/error.h"
#include "base/time.h"

namespace sandlot::control {

// Code::RateLimited, with the whole seconds to wait as its detail kRetryAfter.
Error rateLimited(std::string_view cause, Duration wait);
inline constexpr const char* kRetryAfter = "retry_after";

// Counts each organization's requests to this process. A minute's allowance may come at once.
class RateLimits {
 public:
  // Throws rateLimited(), and then the request has not counted.
  void admit(const std::string& organizationId, int64_t perMinute, Deadline time);

 private:
  struct Bucket {
    double spent = 0;
    Deadline countedAt;
  };

  std::unordered_map<std::string, Bucket> buckets_;
};

}  // namespace sandlot::control
