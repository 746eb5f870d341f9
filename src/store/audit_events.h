#pragma once

#include "store/database.h"

namespace sandlot::store {

// One request that changed something, or tried to. What is not known is empty.
struct AuditEvent {
  std::string id;
  std::string organizationId;  // The one that it concerns, which an operator need not belong to.
  std::string userId;
  std::string email;
  std::string keyId;
  std::string action;  // The method and the route's pattern.
  std::vector<std::string> targets;
  int64_t status = 0;
  std::string errorCode;
  std::string requestId;
  std::string address;
  std::string forwardedFor;
  Time createdAt;
};

// An event must meet all that is set.
struct AuditFilter {
  std::optional<std::string> organizationId;
  std::optional<std::string> userId;
  std::optional<std::string> keyId;
  std::optional<std::string> target;
  std::optional<bool> failed;
  std::optional<Time> since;
  std::optional<Time> until;
};

// Does nothing if it is there already.
void insertAuditEvent(Transaction& transaction, const AuditEvent& event);
// Newest first, beginning after the id `after` unless that is empty.
std::vector<AuditEvent> listAuditEvents(Transaction& transaction, const AuditFilter& filter,
                                        const std::string& after, size_t limit);
// At most `limit`. Returns how many it removed.
size_t purgeAuditEvents(Transaction& transaction, Time before, size_t limit);

}  // namespace sandlot::store
