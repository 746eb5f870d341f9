#pragma once

#include <deque>

#include "control/sandboxes.h"
#include "control/sessions/events.h"
#include "store/sessions.h"

namespace sandlot::control {

struct AttachOptions {
  uint64_t cursor = 0;  // The last chunk of output that the client has.
  bool writer = false;  // It will send input. A session has one writer at a time.
  // All of stdin, in case this attach is the one that starts the process.
  std::optional<std::string> input;
  bool isOnlyStream = false;  // Set by Sessions: the session had no other when this one attached.
};

// One client's view of a session. A task of the session's kind produces the events, and stays only
// one ahead of the client, so a slow client costs no memory. Whoever attaches must call close().
class Attachment {
 public:
  Attachment(Sandboxes& sandboxes, Access access, const store::Session& session,
             AttachOptions options);

  const std::string& sessionId() const { return sessionId_; }
  store::SessionKind kind() const { return kind_; }
  const store::Sandbox& sandbox() const { return access_.sandbox; }
  const link::Agent& agent() const { return access_.agent; }
  // Its requests wait through a suspend instead of failing, and still run only once.
  link::Agent patientAgent() const;
  const AttachOptions& options() const { return options_; }
  bool closed() const { return closed_; }

  // Closed comes last. Past the deadline the result is empty, and nothing is lost.
  Task<std::optional<event::Any>> next(Deadline deadline = kNever);
  // Lets go of the guest at once. Only the first call counts.
  void close(event::CloseReason reason);
  void fail(event::Failed failure);
  // Waits until the guest knows of the session, and says whether it ever will.
  Task<bool> started();
  // Waits until it has closed.
  Task<> ended();
  // Waits while the sandbox is paused or suspended, unless the attachment has closed.
  Task<> awake();

  // The rest is for the producer.

  // Queues an event without waiting for the client.
  void announce(event::Any event);
  // Returns once the client wants the event after this one. Throws if the attachment has closed.
  Task<> deliver(event::Any event);
  // `stop` makes the producer's wait for the guest throw.
  void markStarted(std::function<void()> stop);
  // After a notRunning() error: returns once the same guest runs again, or throws why it won't.
  Task<> outlast(Error interruption);
  // What a reader of the guest has next, however often the sandbox is suspended meanwhile.
  template <typename Item, typename Reader>
  Task<Item> nextFrom(Reader& reader) {
    while (true) {
      std::optional<Error> interruption;
      try {
        co_return co_await reader.next();
      } catch (const Error& error) {
        if (!isNotRunning(error)) throw;
        interruption = error;
      }
      co_await outlast(*interruption);
    }
  }
  void requireOpen() const;

 private:
  Sandboxes& sandboxes_;
  Access access_;
  std::string sessionId_;
  store::SessionKind kind_;
  AttachOptions options_;

  std::deque<event::Any> events_;
  std::function<void()> stop_;
  int64_t generation_ = 1;
  bool wanted_ = false;
  bool started_ = false;
  bool closed_ = false;
  Signal produced_;
  Signal consumed_;
  Signal settled_;
};

// Counts the attach, and gives the session as it is then, or nothing if it was revoked. The first
// one records the start before it is sent, so that no crash can make it happen twice.
Task<std::optional<store::Session>> recordAttach(store::Database& database,
                                                 const Attachment& attachment);

// What a client is told about a process from before its sandbox's last boot.
Error lostInReboot();

}  // namespace sandlot::control
