#include "guest/files/change_log.h"

#include <fnmatch.h>

#include <algorithm>

namespace sandlot::guest {
namespace {

// With what each path costs on the wire, an answer stays within one message.
constexpr size_t kMaxPathBytes = 1536 << 10;

// A star matches slashes too, so "**" needs no rule of its own, except that it may be no folder.
bool matches(std::string glob, const std::string& text) {
  if (fnmatch(glob.c_str(), text.c_str(), 0) == 0) return true;
  const size_t stars = glob.find("**/");
  return stars != std::string::npos && matches(glob.erase(stars, 3), text);
}

}  // namespace

bool matchesAny(const std::vector<std::string>& globs, const std::string& root,
                const std::string& name) {
  const std::string last = name.substr(name.rfind('/') + 1);
  return std::ranges::any_of(globs, [&](const std::string& glob) {
    if (glob.starts_with('/')) return matches(glob, (root == "/" ? root : root + "/") + name);
    return matches(glob, glob.find('/') == std::string::npos ? last : name);
  });
}

ChangeLog::ChangeLog(Time start)
    : start_(start), retainedSince_(start), cursor_(toMicroseconds(start)) {}

void ChangeLog::record(const std::string& root, const link::FileEvent& event, Time time) {
  const Moment moment{++cursor_, time};
  if (event.kind == link::FileEventKind::Overflow) {
    lastLoss_ = moment;
    return;
  }
  if (const auto known = byPath_.find(event.path); known != byPath_.end()) {
    changes_.splice(changes_.end(), changes_, known->second);
  } else {
    changes_.push_back({event.path, root});
    byPath_[changes_.back().path] = std::prev(changes_.end());
    bytes_ += event.path.size() + root.size();
  }
  changes_.back().latest = changes_.back().byKind.at(static_cast<size_t>(event.kind)) = moment;
  for (; changes_.size() > kMaxPaths || bytes_ > kMaxPathBytes; changes_.pop_front()) {
    const Change& oldest = changes_.front();
    if (oldest.latest.cursor > lastLoss_.cursor) lastLoss_ = oldest.latest;
    retainedSince_ = oldest.latest.time;
    bytes_ -= oldest.path.size() + oldest.root.size();
    byPath_.erase(oldest.path);
  }
}

bool ChangeLog::covers(const link::ChangeQuery& query, Moment moment) {
  return moment.cursor > query.cursor.value_or(0) && (!query.since || moment.time >= *query.since);
}

link::Changes ChangeLog::summary() const {
  return {
      .enabled = true, .observedSince = start_, .retainedSince = retainedSince_, .cursor = cursor_};
}

link::Changes ChangeLog::query(const link::ChangeQuery& query) const {
  link::Changes answer = summary();
  answer.overflowed = covers(query, lastLoss_);
  for (const Change& change : changes_) {
    if (!covers(query, change.latest)) continue;
    auto& file =
        answer.files.emplace_back(link::ChangedFile{change.path, change.root, change.latest.time});
    for (size_t kind = 0; kind < change.byKind.size(); ++kind) {
      if (covers(query, change.byKind[kind])) {
        file.kinds.push_back(static_cast<link::FileEventKind>(kind));
      }
    }
  }
  return answer;
}

}  // namespace sandlot::guest
