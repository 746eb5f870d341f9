// A sandbox is sampled only when somebody asks, so its series is that of the times they did.

#include "api/e2b/metrics.h"

#include <cmath>
#include <deque>

#include "api/e2b/handlers.h"
#include "api/e2b/requests.h"

namespace sandlot::api::e2b {
namespace {

constexpr Duration kStep = 1s;
// CPU use is a rate. With no recent reading to compare with, it is measured over this long.
constexpr Duration kFirstWindow = 200ms;
constexpr Duration kLongestWindow = 1min;
constexpr Duration kKept = 1h;
constexpr size_t kMaxSamples = 720;

struct Series {
  std::deque<Sample> samples;
  Time askedAt;
  Mutex sampling;
};

std::shared_ptr<Series> seriesOf(const std::string& sandboxId) {
  static std::map<std::string, std::shared_ptr<Series>> all;
  const Time time = now();
  std::erase_if(all, [&](const auto& entry) { return time - entry.second->askedAt > kKept; });
  auto& series = all[sandboxId];
  if (!series) series = std::make_shared<Series>();
  series->askedAt = time;
  return series;
}

double cpuPercentBetween(const Sample& earlier, const Sample& later) {
  const auto busy = static_cast<double>(later.usage.cpuMicroseconds) -
                    static_cast<double>(earlier.usage.cpuMicroseconds);
  const auto room = static_cast<double>((later.readAt - earlier.readAt).count()) * later.usage.cpus;
  return room > 0 ? std::round(std::clamp(busy / room, 0.0, 1.0) * 10000) / 100 : 0;
}

Task<> addSample(const Call& call, std::string id) {
  const control::Access access = co_await call.services.sandboxes.access(
      call.caller, id, after(control::kArrivalPatience), /*mayWake=*/false);
  co_await currentSample(access);
}

int64_t secondsOf(const Sample& sample) { return wholeSeconds(sample.askedAt.time_since_epoch()); }

json::object toJson(const Sample& sample) {
  const link::Usage& usage = sample.usage;
  return {{"timestamp", formatTime(sample.askedAt)},
          {"timestampUnix", secondsOf(sample)},
          {"cpuCount", usage.cpus},
          {"cpuUsedPct", sample.cpuPercent},
          {"memUsed", usage.memoryUsed},
          {"memTotal", usage.memoryTotal},
          {"memCache", usage.memoryCached},
          {"diskUsed", usage.diskUsed},
          {"diskTotal", usage.diskTotal}};
}

}  // namespace

Task<Sample> currentSample(control::Access access) {
  Sample sample{.askedAt = now()};
  const auto series = seriesOf(access.sandbox.id);
  const auto lock = co_await series->sampling.lock();
  Sample earlier = series->samples.empty() ? Sample() : series->samples.back();
  if (sample.askedAt - earlier.askedAt < kStep) co_return earlier;
  if (earlier.readAt < std::max(access.sandbox.startedAt, sample.askedAt - kLongestWindow)) {
    earlier.usage = co_await access.agent.usage();
    earlier.readAt = now();
    co_await sleepFor(kFirstWindow);
  }
  sample.usage = co_await access.agent.usage();
  sample.readAt = now();
  sample.cpuPercent = cpuPercentBetween(earlier, sample);
  series->samples.push_back(sample);
  if (series->samples.size() > kMaxSamples) series->samples.pop_front();
  co_return sample;
}

Task<Reply> getMetrics(const Call& call) {
  const std::string id = sandboxIdOf(call);
  const int64_t start = readNumber(call, "start", 0, INT64_MAX).value_or(0);
  const int64_t end = readNumber(call, "end", 0, INT64_MAX).value_or(INT64_MAX);
  const store::Sandbox sandbox = co_await call.services.sandboxes.get(call.caller, id);
  const auto series = seriesOf(id);
  if (sandbox.state == store::State::Running) {
    const auto failure = co_await attempt(addSample(call, id));
    if (failure && !control::isNotRunning(*failure)) throw Error(*failure);
  }
  json::array items;
  for (const Sample& sample : series->samples) {
    if (secondsOf(sample) >= start && secondsOf(sample) <= end) items.push_back(toJson(sample));
  }
  co_return arrayReply(items);
}

}  // namespace sandlot::api::e2b
