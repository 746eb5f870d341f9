#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sandlot {

using namespace std::chrono_literals;

using Duration = std::chrono::microseconds;
// Wall-clock time, for records.
using Time = std::chrono::sys_time<Duration>;
// Monotonic time, for waits.
using Deadline = std::chrono::steady_clock::time_point;

inline constexpr Deadline kNever = Deadline::max();

Time now();
// Saturates at kNever.
Deadline after(Duration duration);

inline int64_t toMicroseconds(Time time) { return time.time_since_epoch().count(); }
inline Time fromMicroseconds(int64_t count) { return Time(Duration(count)); }
inline int64_t wholeSeconds(Duration duration) { return duration / 1s; }

// RFC 3339, in UTC.
std::string formatTime(Time time);
std::optional<Time> parseTime(std::string_view text);

// A positive decimal and a unit: "30s", "1.5m", "2h", "7d". Over a century counts as a century.
std::optional<Duration> parseDuration(std::string_view text);

}  // namespace sandlot
