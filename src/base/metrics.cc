#include "base/metrics.h"

#include <fmt/format.h>

#include <array>
#include <limits>

#include "base/text.h"

namespace sandlot::metrics {
namespace {

constexpr std::array kBounds{0.001, 0.005, 0.025, 0.1,   0.25,
                             1.0,   5.0,   30.0,  300.0, std::numeric_limits<double>::infinity()};

std::vector<Family*>& families() {
  static std::vector<Family*> all;
  return all;
}

std::string heading(std::string_view name, std::string_view help, std::string_view type) {
  return fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
}

std::string braced(const Labels& labels) {
  std::string text;
  for (const auto& [name, value] : labels) {
    text += fmt::format("{}{}=\"", text.empty() ? '{' : ',', name);
    for (const char letter : validUtf8(value)) {
      if (letter == '"' || letter == '\\' || letter == '\n') text += '\\';
      text += letter == '\n' ? 'n' : letter;
    }
    text += '"';
  }
  return text.empty() ? text : text + '}';
}

}  // namespace

Family::Family(std::string_view name, std::string_view help) : name_(name), help_(help) {
  families().push_back(this);
}

std::string Family::renderAll() {
  std::string page;
  for (Family* family : families()) {
    const std::lock_guard lock(family->mutex_);
    family->render(page);
  }
  return page;
}

void Counter::add(const Labels& labels) {
  const std::lock_guard lock(mutex_);
  ++counts_[labels];
}

void Counter::render(std::string& page) const {
  page += heading(name_, help_, "counter");
  // A rate needs a sample from before the first event.
  if (counts_.empty()) page += fmt::format("{} 0\n", name_);
  for (const auto& [labels, count] : counts_) {
    page += fmt::format("{}{} {}\n", name_, braced(labels), count);
  }
}

void Histogram::observe(const Labels& labels, double seconds) {
  const std::lock_guard lock(mutex_);
  Series& series = series_[labels];
  series.atMost.resize(kBounds.size());
  for (size_t index = 0; index < kBounds.size(); ++index) {
    if (seconds <= kBounds[index]) ++series.atMost[index];
  }
  series.sum += seconds;
}

void Histogram::render(std::string& page) const {
  page += heading(name_, help_, "histogram");
  for (const auto& [labels, series] : series_) {
    for (size_t index = 0; index < kBounds.size(); ++index) {
      Labels bucket = labels;
      const bool isLast = index + 1 == kBounds.size();
      bucket.emplace_back("le", isLast ? "+Inf" : fmt::to_string(kBounds[index]));
      page += fmt::format("{}_bucket{} {}\n", name_, braced(bucket), series.atMost[index]);
    }
    page += fmt::format("{0}_sum{1} {2}\n{0}_count{1} {3}\n", name_, braced(labels), series.sum,
                        series.atMost.back());
  }
}

std::string renderGauge(std::string_view name, std::string_view help, const Readings& readings) {
  std::string page = heading(name, help, "gauge");
  for (const auto& [labels, value] : readings) {
    page += fmt::format("{}{} {}\n", name, braced(labels), value);
  }
  return page;
}

}  // namespace sandlot::metrics
