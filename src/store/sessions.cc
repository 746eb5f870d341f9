#include "store/sessions.h"

namespace sandlot::store {
namespace {

const std::string kSessionColumns =
    "id, organization_id, sandbox_id, kind, state, token_hash, token_expires_at, attaches, "
    "started_at, started_in_boot, outcome, created_at, updated_at, expires_at";

std::string positionOf(const std::string& id) { return id.substr(id.find('_') + 1); }

// The request follows kSessionColumns.
Session sessionFromRow(const Row& row) {
  return {.id = row[0].text(),
          .organizationId = row[1].text(),
          .sandboxId = row[2].text(),
          .kind = kSessionKindNames.find(row[3].text()).value(),
          .state = kSessionStateNames.find(row[4].text()).value(),
          .request = json::parse(row[14].text()).as_object(),
          .tokenHash = row[5].text(),
          .tokenExpiresAt = row[6].time(),
          .attaches = row[7].number(),
          .startedAt = row[8].optionalTime(),
          .startedInBoot = row[9].number(),
          .outcome = json::parse(row[10].text()).as_object(),
          .createdAt = row[11].time(),
          .updatedAt = row[12].time(),
          .expiresAt = row[13].time()};
}

std::optional<Session> findBy(Transaction& transaction, const std::string& column,
                              const std::string& value) {
  const auto rows = transaction.run(
      "SELECT " + kSessionColumns + ", request FROM sessions WHERE " + column + " = $1", {value});
  if (rows.empty()) return std::nullopt;
  return sessionFromRow(rows.front());
}

}  // namespace

void insertSession(Transaction& transaction, const Session& session) {
  transaction.run(
      "INSERT INTO sessions (" + kSessionColumns +
          ", request, position) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, "
          "$14, $15, $16)",
      {session.id, session.organizationId, session.sandboxId, kSessionKindNames[session.kind],
       kSessionStateNames[session.state], session.tokenHash, session.tokenExpiresAt,
       session.attaches, session.startedAt, session.startedInBoot, json::serialize(session.outcome),
       session.createdAt, session.updatedAt, session.expiresAt, json::serialize(session.request),
       positionOf(session.id)});
}

void updateSession(Transaction& transaction, const Session& session) {
  transaction.run(
      "UPDATE sessions SET state = $1, token_hash = $2, token_expires_at = $3, attaches = $4, "
      "started_at = $5, started_in_boot = $6, outcome = $7, updated_at = $8 WHERE id = $9",
      {kSessionStateNames[session.state], session.tokenHash, session.tokenExpiresAt,
       session.attaches, session.startedAt, session.startedInBoot, json::serialize(session.outcome),
       session.updatedAt, session.id});
}

std::optional<Session> findSession(Transaction& transaction, const std::string& id) {
  return findBy(transaction, "id", id);
}

std::optional<Session> findSessionByToken(Transaction& transaction, const std::string& tokenHash) {
  return findBy(transaction, "token_hash", tokenHash);
}

std::vector<Session> listSessions(Transaction& transaction, const std::string& sandboxId,
                                  std::optional<SessionKind> kind, const std::string& after,
                                  size_t limit) {
  std::vector<Session> sessions;
  for (const Row& row :
       transaction.run("SELECT " + kSessionColumns +
                           ", CASE WHEN kind IN ('process', 'terminal') THEN '{}' ELSE request END "
                           "FROM sessions WHERE sandbox_id = $1 AND ($2 = '' OR kind = $2) AND "
                           "($3 = '' OR position < $3) ORDER BY position DESC LIMIT $4",
                       {sandboxId, kind ? kSessionKindNames[*kind] : "", positionOf(after),
                        static_cast<int64_t>(limit)})) {
    sessions.push_back(sessionFromRow(row));
  }
  return sessions;
}

void deleteSessions(Transaction& transaction, const std::string& sandboxId) {
  transaction.run("DELETE FROM sessions WHERE sandbox_id = $1", {sandboxId});
}

void purgeSessions(Transaction& transaction, Time expiredBefore) {
  transaction.run("DELETE FROM sessions WHERE expires_at < $1", {expiredBefore});
}

}  // namespace sandlot::store
