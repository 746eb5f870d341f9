#include "control/sessions/sessions.h"

#include <fmt/format.h>

#include "base/crypto.h"
#include "base/ids.h"
#include "base/text.h"
#include "control/sessions/port.h"
#include "control/sessions/process.h"
#include "control/sessions/watch.h"
#include "control/tenants.h"

namespace sandlot::control {
namespace {

using store::SessionState;
using store::Transaction;

constexpr Duration kSessionLifetime = 24h;
constexpr size_t kStreamsPerSandbox = 512;
constexpr size_t kStreamsPerOrganization = 5000;
constexpr std::string_view kTokenPrefix = "dpt_";
constexpr size_t kTokenBytes = 32;
// In the order of store::SessionKind.
constexpr std::array<std::string_view, 5> kIdPrefixes{"proc_", "term_", "watch_", "port_",
                                                      "proto_"};

store::Session requireSession(Transaction& transaction, const std::string& sandboxId,
                              const std::string& id) {
  auto session = store::findSession(transaction, id);
  if (!session || session->sandboxId != sandboxId) {
    throw Error(Code::NotFound, fmt::format("sandbox {} has no session {}", sandboxId, id));
  }
  return std::move(*session);
}

// Gives the session `id` the token of `fresh`.
store::Session reissue(Transaction& transaction, const std::string& id,
                       const store::Session& fresh) {
  auto session = store::findSession(transaction, id);
  if (!session || session->state == SessionState::Revoked || session->expiresAt <= now()) {
    throw Error(Code::Conflict,
                "the session that this Idempotency-Key made was revoked or has expired; use a new "
                "key to make another")
        .with("reason", "session_ended");
  }
  session->tokenHash = fresh.tokenHash;
  session->tokenExpiresAt = std::min(fresh.tokenExpiresAt, session->expiresAt);
  session->updatedAt = fresh.updatedAt;
  store::updateSession(transaction, *session);
  return std::move(*session);
}

Error tooManyStreams(std::string_view owner, size_t limit) {
  return {
      Code::RateLimited,
      fmt::format("the {} has {} streams attached, which is the limit; close some", owner, limit)};
}

Use useOf(store::SessionKind kind) { return store::hasProcess(kind) ? Use::Command : Use::Access; }

}  // namespace

bool isSessionId(std::string_view text) {
  return std::ranges::any_of(kIdPrefixes, [&](auto prefix) { return isId(text, prefix); });
}

bool isAttachToken(std::string_view text) {
  return text.starts_with(kTokenPrefix) && text.size() == kTokenPrefix.size() + 2 * kTokenBytes &&
         text.find_first_not_of("0123456789abcdef", kTokenPrefix.size()) == std::string_view::npos;
}

Task<IssuedSession> Sessions::create(Caller caller, std::string sandboxId, store::SessionKind kind,
                                     json::object request, store::IdempotencyKey key) {
  // A repeat gets its session whatever has become of the sandbox since.
  std::optional<Error> unreachable;
  try {
    co_await sandboxes_.requireReachable(caller, sandboxId, useOf(kind));
  } catch (const Error& error) {
    if (!isNotRunning(error)) throw;
    unreachable = error;
  }
  const Time time = now();
  IssuedSession issued;
  issued.token = std::string(kTokenPrefix) + toHex(randomBytes(kTokenBytes));
  issued.session = {.id = newId(kIdPrefixes.at(static_cast<size_t>(kind))),
                    .organizationId = caller.organizationId,
                    .sandboxId = sandboxId,
                    .kind = kind,
                    .request = std::move(request),
                    .tokenHash = hashSecret(issued.token),
                    .tokenExpiresAt = time + std::min(tokenLifetime_, kSessionLifetime),
                    .createdAt = time,
                    .updatedAt = time,
                    .expiresAt = time + kSessionLifetime};
  issued.session = co_await database_.write(
      [&](Transaction& transaction) {
        const store::Session& session = issued.session;
        if (const auto first =
                store::claimKey(transaction, caller.organizationId, key, session.id)) {
          return reissue(transaction, *first, session);
        }
        if (unreachable) throw Error(*unreachable);
        store::insertSession(transaction, session);
        return session;
      },
      Durability::Crash);
  co_return issued;
}

Task<store::Session> Sessions::get(Caller caller, std::string sandboxId, std::string id) {
  co_await sandboxes_.get(caller, sandboxId);
  co_return co_await database_.read(
      [&](Transaction& transaction) { return requireSession(transaction, sandboxId, id); });
}

Task<std::vector<store::Session>> Sessions::list(Caller caller, std::string sandboxId,
                                                 std::optional<store::SessionKind> kind,
                                                 std::string after, size_t limit) {
  co_await sandboxes_.get(caller, sandboxId);
  co_return co_await database_.read([&](Transaction& transaction) {
    return store::listSessions(transaction, sandboxId, kind, after, limit);
  });
}

Task<store::Session> Sessions::revoke(Caller caller, std::string sandboxId, std::string id) {
  co_await sandboxes_.get(caller, sandboxId);
  const store::Session revoked = co_await database_.write([&](Transaction& transaction) {
    store::Session session = requireSession(transaction, sandboxId, id);
    if (session.state == SessionState::Revoked) return session;
    session.state = SessionState::Revoked;
    session.updatedAt = now();
    store::updateSession(transaction, session);
    return session;
  });
  for (const Stream& stream : streamsByOrganization_[caller.organizationId]) {
    if (stream.attachment->sessionId() == id) stream.attachment->close(event::CloseReason::Revoked);
  }
  co_return revoked;
}

Task<> Sessions::purgeExpired() {
  co_await database_.write(
      [](Transaction& transaction) { store::purgeSessions(transaction, now()); },
      Durability::Crash);
}

void Sessions::drain() {
  for (const auto& [organization, streams] : streamsByOrganization_) {
    for (const Stream& stream : streams) stream.attachment->close(event::CloseReason::Draining);
  }
}

void Sessions::drain(const store::Sandbox& sandbox) {
  for (const Stream& stream : streamsByOrganization_[sandbox.organizationId]) {
    if (stream.attachment->sandbox().id == sandbox.id) {
      stream.attachment->close(event::CloseReason::Draining);
    }
  }
}

Task<store::Session> Sessions::authenticate(std::string id, std::string token) {
  const std::string hash = hashSecret(token);
  auto session = co_await database_.read([&](Transaction& transaction) {
    auto found = store::findSession(transaction, id);
    if (found && !secretsEqual(hash, found->tokenHash) &&
        store::findSessionByToken(transaction, hash)) {
      throw Error(Code::Forbidden, "the token belongs to another session");
    }
    return found;
  });
  if (!session) throw Error(Code::NotFound, "there is no session " + id);
  if (!secretsEqual(hash, session->tokenHash)) {
    throw Error(Code::Unauthorized,
                "the token does not open this session; use the newest one that was issued for it");
  }
  if (session->state == SessionState::Revoked) {
    throw Error(Code::Unauthorized, "the session was revoked");
  }
  if (session->tokenExpiresAt <= now()) {
    throw Error(Code::Unauthorized,
                "the attach token has expired; for a new one, repeat the request that made the "
                "session, with the same Idempotency-Key");
  }
  co_return std::move(*session);
}

Task<std::optional<store::Session>> Sessions::findByToken(std::string token) {
  const std::string hash = hashSecret(token);
  auto session = co_await database_.read(
      [&](Transaction& transaction) { return store::findSessionByToken(transaction, hash); });
  if (session && (session->state == SessionState::Revoked || session->tokenExpiresAt <= now())) {
    session.reset();
  }
  co_return session;
}

Task<std::shared_ptr<Attachment>> Sessions::attach(store::Session session, AttachOptions options,
                                                   Deadline deadline) {
  const bool hasProcess = store::hasProcess(session.kind);
  options.writer &= hasProcess;
  if (hasProcess && !options.writer && !session.startedAt && commandOf(session).terminal) {
    throw Error(Code::InvalidRequest,
                "a command with a pty needs input, so start it over the WebSocket at attach.url")
        .with("field", "pty");
  }
  const Caller owner{session.organizationId};
  Access access = co_await sandboxes_.access(owner, session.sandboxId, deadline, /*mayWake=*/true,
                                             useOf(session.kind));
  Stream stream;
  stream.starting = admit(session, options.writer);
  options.isOnlyStream = stream.starting.use_count() == 1;
  stream.attachment =
      std::make_shared<Attachment>(sandboxes_, std::move(access), session, std::move(options));
  streamsByOrganization_[session.organizationId].push_back(stream);
  spawn(serve(stream));
  if (!hasProcess) co_await stream.attachment->started();
  co_return stream.attachment;
}

std::shared_ptr<Mutex> Sessions::admit(const store::Session& session, bool writer) const {
  auto starting = std::make_shared<Mutex>();
  const auto streams = streamsByOrganization_.find(session.organizationId);
  if (streams == streamsByOrganization_.end()) return starting;
  size_t inOrganization = 0;
  size_t inSandbox = 0;
  for (const auto& [attachment, lock] : streams->second) {
    const bool sameSession = attachment->sessionId() == session.id;
    if (sameSession) starting = lock;
    if (attachment->closed()) continue;
    if (sameSession && writer && attachment->options().writer) {
      throw Error(Code::Conflict,
                  "another WebSocket is attached to this session; close it, or read the events_url")
          .with("reason", "already_attached");
    }
    ++inOrganization;
    inSandbox += attachment->sandbox().id == session.sandboxId ? 1 : 0;
  }
  if (inSandbox >= kStreamsPerSandbox) throw tooManyStreams("sandbox", kStreamsPerSandbox);
  if (inOrganization >= kStreamsPerOrganization) {
    throw tooManyStreams("organization", kStreamsPerOrganization);
  }
  return starting;
}

Task<> Sessions::produce(const Stream& stream) {
  const store::SessionKind kind = stream.attachment->kind();
  if (store::hasProcess(kind)) return serveProcess(database_, stream.attachment, stream.starting);
  if (store::isForPort(kind)) return servePort(database_, stream.attachment);
  return serveWatch(database_, stream.attachment);
}

Task<> Sessions::serve(Stream stream) {
  const auto failure = co_await attempt(produce(stream));
  if (failure) stream.attachment->fail({*failure});
  stream.attachment->close(event::CloseReason::Backend);
  std::erase_if(streamsByOrganization_[stream.attachment->sandbox().organizationId],
                [&](const Stream& other) { return other.attachment == stream.attachment; });
}

}  // namespace sandlot::control
