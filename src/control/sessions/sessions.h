#pragma once

#include "control/sessions/attachment.h"

namespace sandlot::control {

// How long an attach, or any request to a guest, waits for a sandbox that is on its way.
inline constexpr Duration kArrivalPatience = 45s;

struct IssuedSession {
  store::Session session;
  std::string token;  // Shown this once.
};

bool isSessionId(std::string_view text);
bool isAttachToken(std::string_view text);

// Sessions, their attach tokens, and the clients that are attached to them.
class Sessions {
 public:
  Sessions(store::Database& database, Sandboxes& sandboxes, Duration tokenLifetime)
      : database_(database), sandboxes_(sandboxes), tokenLifetime_(tokenLifetime) {}

  // Starts nothing yet. A repeated key gives the first session, and a token that replaces its old
  // one.
  Task<IssuedSession> create(Caller caller, std::string sandboxId, store::SessionKind kind,
                             json::object request, store::IdempotencyKey key);
  Task<store::Session> get(Caller caller, std::string sandboxId, std::string id);
  // Newest first, after the id `after` unless that is empty.
  Task<std::vector<store::Session>> list(Caller caller, std::string sandboxId,
                                         std::optional<store::SessionKind> kind, std::string after,
                                         size_t limit);
  // Ends its token and its streams. Its process goes on.
  Task<store::Session> revoke(Caller caller, std::string sandboxId, std::string id);
  Task<> purgeExpired();
  // Tells every attached client to come back, since the server is about to stop.
  void drain();
  // The same for one sandbox, which another node has now.
  void drain(const store::Sandbox& sandbox);

  // The session, if the token opens it.
  Task<store::Session> authenticate(std::string id, std::string token);
  // The session that the token opens now, if any.
  Task<std::optional<store::Session>> findByToken(std::string token);
  // The first attach starts a process, and a watch is armed by the time this returns. Too many
  // streams is Code::RateLimited; a second writer is Code::Conflict with reason=already_attached.
  Task<std::shared_ptr<Attachment>> attach(store::Session session, AttachOptions options,
                                           Deadline deadline);

 private:
  struct Stream {
    std::shared_ptr<Attachment> attachment;
    std::shared_ptr<Mutex> starting;
  };

  // Checks the limits, and finds the lock that the session's streams share.
  std::shared_ptr<Mutex> admit(const store::Session& session, bool writer) const;
  Task<> produce(const Stream& stream);
  Task<> serve(Stream stream);

  store::Database& database_;
  Sandboxes& sandboxes_;
  Duration tokenLifetime_;
  std::map<std::string, std::vector<Stream>> streamsByOrganization_;
};

}  // namespace sandlot::control
