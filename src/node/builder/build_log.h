#pragma once

#include <deque>
#include <vector>

#include "base/async.h"
#include "node/builder/log_entry.h"

namespace sandlot::node {

// What a build has said so far.
class BuildLog {
 public:
  // The build's own words, which are always kept.
  void say(std::string_view step, std::string_view text, log::Level level = log::Level::Info);
  // A line from a program or a pull. Past a limit these are left out.
  void relay(std::string_view step, std::string_view line);
  // The last lines relayed for this step, even those that were left out.
  std::string lastOutput(std::string_view step) const;

  const std::vector<BuildLogEntry>& entries() const { return entries_; }
  Signal& changed() { return changed_; }

 private:
  std::vector<BuildLogEntry> entries_;
  size_t relayedCost_ = 0;
  std::string recentStep_;
  std::deque<std::string> recent_;
  Signal changed_;
};

// Cuts a program's output into lines for a log. A carriage return ends one too.
class LineRelay {
 public:
  LineRelay(BuildLog& log, std::string step) : log_(log), step_(std::move(step)) {}

  void take(std::string_view bytes);
  void flush();

 private:
  BuildLog& log_;
  std::string step_;
  std::string line_;
};

}  // namespace sandlot::node
