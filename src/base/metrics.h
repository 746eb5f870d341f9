#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Figures in Prometheus's text format. Each value of a label is kept for good, so it must come from
// a small set, and never from a request.
namespace sandlot::metrics {

using Labels = std::vector<std::pair<std::string_view, std::string>>;

// Make these at namespace scope, with literals for their names. Any thread may use them.
class Family {
 public:
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;

  // All of the process's counters and histograms.
  static std::string renderAll();

 protected:
  Family(std::string_view name, std::string_view help);
  ~Family() = default;
  virtual void render(std::string& page) const = 0;

  std::string_view name_;
  std::string_view help_;
  std::mutex mutex_;
};

class Counter final : public Family {
 public:
  Counter(std::string_view name, std::string_view help) : Family(name, help) {}
  void add(const Labels& labels = {});

 private:
  void render(std::string& page) const override;

  std::map<Labels, uint64_t> counts_;
};

// Of durations, from a millisecond to five minutes.
class Histogram final : public Family {
 public:
  Histogram(std::string_view name, std::string_view help) : Family(name, help) {}
  void observe(const Labels& labels, double seconds);

 private:
  struct Series {
    std::vector<uint64_t> atMost;  // For each bound.
    double sum = 0;
  };
  void render(std::string& page) const override;

  std::map<Labels, Series> series_;
};

// A gauge is not kept, but measured for each scrape.
using Readings = std::map<Labels, int64_t>;
std::string renderGauge(std::string_view name, std::string_view help, const Readings& readings);

}  // namespace sandlot::metrics
