#pragma once

#include "base/json.h"
#include "store/database.h"

namespace sandlot::store {

enum class SessionKind { Process, Terminal, FileWatch, Port, Protocol };
inline constexpr auto kSessionKindNames =
    enumNames<SessionKind>("process", "terminal", "file_watch", "port", "protocol");

constexpr bool hasProcess(SessionKind kind) {
  return kind == SessionKind::Process || kind == SessionKind::Terminal;
}

constexpr bool hasEventStream(SessionKind kind) {
  return kind == SessionKind::Process || kind == SessionKind::FileWatch;
}

constexpr bool isForPort(SessionKind kind) {
  return kind == SessionKind::Port || kind == SessionKind::Protocol;
}

enum class SessionState { Pending, Open, Closed, Revoked, Failed };
inline constexpr auto kSessionStateNames =
    enumNames<SessionState>("pending", "open", "closed", "revoked", "failed");

// Leave to reach one thing inside a sandbox through the data plane.
struct Session {
  std::string id;
  std::string organizationId;
  std::string sandboxId;
  SessionKind kind = SessionKind::Process;
  SessionState state = SessionState::Pending;
  json::object request;  // What to start. Each kind has its own fields.

  std::string tokenHash;
  Time tokenExpiresAt;
  int64_t attaches = 0;

  // Both are recorded before the guest is asked to start anything.
  std::optional<Time> startedAt;
  int64_t startedInBoot = 0;
  json::object outcome;  // What the guest answered. Empty until it has.

  Time createdAt;
  Time updatedAt;
  Time expiresAt;
};

void insertSession(Transaction& transaction, const Session& session);
// Writes the fields that can change.
void updateSession(Transaction& transaction, const Session& session);
std::optional<Session> findSession(Transaction& transaction, const std::string& id);
std::optional<Session> findSessionByToken(Transaction& transaction, const std::string& tokenHash);
// Newest first, beginning after the id `after` unless that is empty. Commands, which can be large,
// are left out.
std::vector<Session> listSessions(Transaction& transaction, const std::string& sandboxId,
                                  std::optional<SessionKind> kind, const std::string& after,
                                  size_t limit);
void deleteSessions(Transaction& transaction, const std::string& sandboxId);
void purgeSessions(Transaction& transaction, Time expiredBefore);

}  // namespace sandlot::store
