#include "store/audit_events.h"

#include "base/json.h"
#include "store/conditions.h"

namespace sandlot::store {
namespace {

AuditEvent auditEventFromRow(const Row& row) {
  const json::value document = json::parse(row[6].text());
  return {.id = row[0].text(),
          .organizationId = row[1].text(),
          .userId = row[2].text(),
          .email = getText(document, "email"),
          .keyId = row[3].text(),
          .action = getText(document, "action"),
          .targets = get<std::vector<std::string>>(document, "targets"),
          .status = row[4].number(),
          .errorCode = getText(document, "error_code"),
          .requestId = getText(document, "request_id"),
          .address = getText(document, "address"),
          .forwardedFor = getText(document, "forwarded_for"),
          .createdAt = row[5].time()};
}

}  // namespace

void insertAuditEvent(Transaction& transaction, const AuditEvent& event) {
  const json::object document{{"email", event.email},
                              {"action", event.action},
                              {"targets", json::value_from(event.targets)},
                              {"error_code", event.errorCode},
                              {"request_id", event.requestId},
                              {"address", event.address},
                              {"forwarded_for", event.forwardedFor}};
  transaction.run(
      "INSERT INTO audit_events VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
      {event.id, event.organizationId, event.userId, event.keyId, event.status, event.createdAt,
       json::serialize(document)});
  for (const std::string& target : event.targets) {
    transaction.run("INSERT INTO audit_targets VALUES ($1, $2) ON CONFLICT DO NOTHING",
                    {event.id, target});
  }
}

std::vector<AuditEvent> listAuditEvents(Transaction& transaction, const AuditFilter& filter,
                                        const std::string& after, size_t limit) {
  Conditions where;
  where.add("organization_id = {}", filter.organizationId);
  where.add("user_id = {}", filter.userId);
  where.add("key_id = {}", filter.keyId);
  where.add("id IN (SELECT event_id FROM audit_targets WHERE target = {})", filter.target);
  where.add("created_at >= {}", filter.since);
  where.add("created_at < {}", filter.until);
  if (filter.failed) where.sql += *filter.failed ? " AND status >= 400" : " AND status < 400";
  where.page(after, limit);
  std::vector<AuditEvent> events;
  for (const Row& row :
       transaction.run("SELECT id, organization_id, user_id, key_id, status, created_at, document "
                       "FROM audit_events WHERE " +
                           where.sql,
                       where.parameters)) {
    events.push_back(auditEventFromRow(row));
  }
  return events;
}

size_t purgeAuditEvents(Transaction& transaction, Time before, size_t limit) {
  return transaction
      .run(
          "DELETE FROM audit_events WHERE id IN "
          "(SELECT id FROM audit_events WHERE created_at < $1 LIMIT $2) RETURNING id",
          {before, static_cast<int64_t>(limit)})
      .size();
}

}  // namespace sandlot::store
