#include "control/tenancy/rate_limits.h"

#include <fmt/format.h>

#include <algorithm>

namespace sandlot::control {

Error rateLimited(std::string_view cause, Duration wait) {
  const auto seconds = std::max<int64_t>(1, std::chrono::ceil<std::chrono::seconds>(wait).count());
  return Error(Code::RateLimited, fmt::format("{}; try again in {} s", cause, seconds))
      .with(kRetryAfter, std::to_string(seconds));
}

void RateLimits::admit(const std::string& organizationId, int64_t perMinute, Deadline time) {
  using Minutes = std::chrono::duration<double, std::ratio<60>>;
  const auto allowance = static_cast<double>(perMinute);
  Bucket& bucket = buckets_[organizationId];
  const double regained = Minutes(time - bucket.countedAt).count() * allowance;
  bucket = {std::max(0.0, std::min(bucket.spent, allowance) - regained), time};
  if (const double lacking = bucket.spent + 1 - allowance; lacking > 0) {
    throw rateLimited(fmt::format("the organization may make {} requests a minute", perMinute),
                      std::chrono::round<Duration>(Minutes(lacking / allowance)));
  }
  bucket.spent += 1;
}

}  // namespace sandlot::control
