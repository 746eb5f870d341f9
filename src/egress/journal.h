#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "egress/traffic.h"

namespace sandlot::egress {

// One sandbox's latest log entries, and its totals.
class Journal {
 public:
  static constexpr size_t kMaxEntries = 1000;

  // Numbers and dates the entry. Its owner may go on filling it in.
  void add(std::shared_ptr<LogEntry> entry);
  void countSent(LogEntry& entry, size_t bytes);
  void countReceived(LogEntry& entry, size_t bytes);

  std::vector<LogEntry> entries(uint64_t afterSequence, size_t limit) const;
  Counters& counters() { return counters_; }

 private:
  std::deque<std::shared_ptr<const LogEntry>> entries_;
  Counters counters_;
};

}  // namespace sandlot::egress
