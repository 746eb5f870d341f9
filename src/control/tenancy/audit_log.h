#pragma once

#include "store/audit_events.h"

namespace sandlot::control {

// Events wait in memory for up to a second and are written together, so that no request waits for
// its own. Through an outage of the database they wait longer.
class AuditLog {
 public:
  explicit AuditLog(store::Database& database) : database_(database) {}

  // Gives it its id and time.
  void record(store::AuditEvent event);
  Task<> flush();
  // See store::listAuditEvents. It includes all that this process has recorded.
  Task<std::vector<store::AuditEvent>> list(store::AuditFilter filter, std::string after,
                                            size_t limit);
  Task<> purgeExpired();

 private:
  Task<> flushSoon();

  store::Database& database_;
  std::deque<store::AuditEvent> waiting_;
  size_t dropped_ = 0;
  bool scheduled_ = false;
  Mutex writing_;
};

}  // namespace sandlot::control
