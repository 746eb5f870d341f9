#pragma once

#include <array>
#include <list>
#include <unordered_map>

#include "link/file_messages.h"

namespace sandlot::guest {

// Whether any of the globs, as ChangeTracking describes them, matches a path below `root`.
bool matchesAny(const std::vector<std::string>& globs, const std::string& root,
                const std::string& name);

// Which paths changed lately, and how.
class ChangeLog {
 public:
  static constexpr size_t kMaxPaths = 10'000;

  // Cursors begin at the start's microseconds, so those of an earlier log are always behind.
  explicit ChangeLog(Time start);

  void record(const std::string& root, const link::FileEvent& event, Time time);
  link::Changes query(const link::ChangeQuery& query) const;
  // A query's answer, without the files.
  link::Changes summary() const;

 private:
  struct Moment {
    uint64_t cursor = 0;
    Time time;
  };
  struct Change {
    std::string path;
    std::string root;
    Moment latest;
    std::array<Moment, static_cast<size_t>(link::FileEventKind::Overflow)> byKind;
  };

  static bool covers(const link::ChangeQuery& query, Moment moment);

  Time start_;
  Time retainedSince_;
  uint64_t cursor_;
  Moment lastLoss_;
  std::list<Change> changes_;  // The latest last.
  std::unordered_map<std::string_view, std::list<Change>::iterator> byPath_;
  size_t bytes_ = 0;
};

}  // namespace sandlot::guest
