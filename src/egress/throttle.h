#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "base/time.h"

namespace sandlot::egress {

// Spreads bytes over time, for all who share it.
class Throttle {
 public:
  // How far traffic may run ahead of the rate.
  static constexpr Duration kBurst = 250ms;

  // 0 is no limit.
  explicit Throttle(uint64_t bytesPerSecond) : rate_(bytesPerSecond) {}

  // Books the bytes, and says when more may follow.
  Deadline book(size_t bytes, Deadline now) {
    if (rate_ == 0) return now;
    paidUntil_ =
        std::max(paidUntil_, now) + std::chrono::nanoseconds(bytes * std::nano::den / rate_);
    return paidUntil_ - kBurst;
  }

  // For datagrams, which are dropped and not delayed. Streams keep one burst booked at all times,
  // so datagrams may use a second.
  bool admits(size_t bytes, Deadline now) {
    if (paidUntil_ - 2 * kBurst > now) return false;
    book(bytes, now);
    return true;
  }

  // The most to book at once, so that others get their turn soon.
  size_t portion() const {
    return rate_ == 0 ? std::numeric_limits<size_t>::max() : rate_ / 50 + 1;
  }

 private:
  uint64_t rate_;
  Deadline paidUntil_;
};

}  // namespace sandlot::egress
