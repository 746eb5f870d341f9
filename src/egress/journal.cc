#include "egress/journal.h"

namespace sandlot::egress {

void Journal::add(std::shared_ptr<LogEntry> entry) {
  if (entry->kind == TrafficKind::Tcp)
    ++(entry->allowed ? counters_.tcpTotal : counters_.tcpDenied);
  entry->sequence = entries_.empty() ? 1 : entries_.back()->sequence + 1;
  entry->time = now();
  if (entries_.size() == kMaxEntries) entries_.pop_front();
  entries_.push_back(std::move(entry));
}

void Journal::countSent(LogEntry& entry, size_t bytes) {
  entry.bytesSent += bytes;
  counters_.bytesSent += bytes;
}

void Journal::countReceived(LogEntry& entry, size_t bytes) {
  entry.bytesReceived += bytes;
  counters_.bytesReceived += bytes;
}

std::vector<LogEntry> Journal::entries(uint64_t afterSequence, size_t limit) const {
  std::vector<LogEntry> found;
  for (const auto& entry : entries_) {
    if (entry->sequence > afterSequence && found.size() < limit) found.push_back(*entry);
  }
  return found;
}

}  // namespace sandlot::egress
