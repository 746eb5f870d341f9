#include "base/time.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <ctime>

#include "base/text.h"

namespace sandlot {
namespace {

constexpr Duration kCentury = 24h * 36525;
constexpr std::string_view kDigits = "0123456789";

bool allDigits(std::string_view text) {
  return !text.empty() && text.find_first_not_of(kDigits) == std::string_view::npos;
}

Duration fromSeconds(double seconds) {
  return Duration(std::llround(std::min(seconds * 1e6, static_cast<double>(kCentury.count()))));
}

}  // namespace

Time now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

Deadline after(Duration duration) {
  return duration >= kCentury ? kNever : std::chrono::steady_clock::now() + duration;
}

std::string formatTime(Time time) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  const time_t seconds = whole.time_since_epoch().count();
  tm parts{};
  gmtime_r(&seconds, &parts);
  char text[64];
  const size_t length = strftime(text, sizeof text, "%FT%T", &parts);
  snprintf(text + length, sizeof text - length, ".%06dZ", static_cast<int>((time - whole).count()));
  return text;
}

std::optional<Time> parseTime(std::string_view text) {
  const std::string lower = lowerCase(text);
  tm parts{};
  const char* end = strptime(lower.c_str(), "%Y-%m-%dt%H:%M:%S", &parts);
  if (end == nullptr) return std::nullopt;
  Time time(std::chrono::seconds(timegm(&parts)));
  std::string_view rest(end);
  if (rest.starts_with('.')) {
    const std::string_view fraction = rest.substr(0, rest.find_first_not_of(kDigits, 1));
    const auto seconds = parseNumber<double>(fraction);
    if (!seconds) return std::nullopt;
    time += fromSeconds(*seconds);
    rest.remove_prefix(fraction.size());
  }
  if (rest == "z") return time;
  if (rest.size() != 6 || (rest[0] != '+' && rest[0] != '-') || rest[3] != ':') return std::nullopt;
  const auto hours = parseNumber<unsigned>(rest.substr(1, 2));
  const auto minutes = parseNumber<unsigned>(rest.substr(4));
  if (!hours || !minutes) return std::nullopt;
  const Duration offset = 1h * *hours + 1min * *minutes;
  return rest[0] == '+' ? time - offset : time + offset;
}

std::optional<Duration> parseDuration(std::string_view text) {
  if (text.size() < 2 || text.size() > 24) return std::nullopt;
  constexpr double kUnitSeconds[] = {1, 60, 3600, 86400};
  const size_t unit = std::string_view("smhd").find(text.back());
  text.remove_suffix(1);
  const auto parts = split(text, '.');
  if (unit == std::string_view::npos || parts.size() > 2 || parts[0].size() > 9 ||
      !std::ranges::all_of(parts, allDigits)) {
    return std::nullopt;
  }
  const double number = parseNumber<double>(text).value_or(0);
  if (number <= 0) return std::nullopt;
  return std::max(fromSeconds(number * kUnitSeconds[unit]), Duration(1));
}

}  // namespace sandlot
