#include "control/sessions/attachment.h"

namespace sandlot::control {
namespace {

using store::State;

// How long a producer may linger in a suspended sandbox after its client has gone.
constexpr Duration kLinger = 30s;

bool isAway(State state) {
  return state == State::Suspending || state == State::Suspended || state == State::Restoring ||
         state == State::Migrating;
}

bool isFrozen(State state) {
  return state == State::Pausing || state == State::Paused || state == State::Resuming;
}

State stateIn(const Error& error) {
  return store::kStateNames.find(error.detail("state")).value_or(State::Deleted);
}

class PatientEndpoint final : public link::Endpoint {
 public:
  PatientEndpoint(Sandboxes& sandboxes, const Access& access)
      : sandboxes_(sandboxes), id_(access.sandbox.id), inner_(access.agent.endpoint()) {}

  Task<std::shared_ptr<link::Channel>> open() override {
    while (true) {
      State state{};
      try {
        co_return co_await inner_->open();
      } catch (const Error& error) {
        state = stateIn(error);
        if (!isAway(state) && !isFrozen(state)) throw;
      }
      co_await sandboxes_.waitWhile(id_, state, kNever);
    }
  }

 private:
  Sandboxes& sandboxes_;
  std::string id_;
  std::shared_ptr<link::Endpoint> inner_;
};

}  // namespace

Task<std::optional<store::Session>> recordAttach(store::Database& database,
                                                 const Attachment& attachment) {
  const std::string& id = attachment.sessionId();
  const int64_t boot = attachment.sandbox().boots;
  co_return co_await database.write(
      [&](store::Transaction& transaction) -> std::optional<store::Session> {
        auto session = store::findSession(transaction, id);
        if (!session || session->state == store::SessionState::Revoked) return std::nullopt;
        ++session->attaches;
        session->updatedAt = now();
        if (!session->startedAt) {
          session->startedAt = session->updatedAt;
          session->startedInBoot = boot;
          session->state = store::SessionState::Open;
        }
        store::updateSession(transaction, *session);
        return session;
      },
      Durability::Crash);
}

Error lostInReboot() {
  return {
      Code::FailedPrecondition,
      "the process ended when its sandbox stopped, and is not started twice; send a new command"};
}

Attachment::Attachment(Sandboxes& sandboxes, Access access, const store::Session& session,
                       AttachOptions options)
    : sandboxes_(sandboxes),
      access_(std::move(access)),
      sessionId_(session.id),
      kind_(session.kind),
      options_(std::move(options)) {
  announce(event::Attached{generation_});
}

link::Agent Attachment::patientAgent() const {
  return link::Agent(std::make_shared<PatientEndpoint>(sandboxes_, access_));
}

Task<std::optional<event::Any>> Attachment::next(Deadline deadline) {
  while (events_.empty()) {
    wanted_ = true;
    consumed_.notify();
    const bool notified = co_await produced_.wait(deadline);
    if (!notified) co_return std::nullopt;
  }
  std::optional<event::Any> event = std::move(events_.front());
  events_.pop_front();
  co_return event;
}

void Attachment::close(event::CloseReason reason) {
  if (closed_) return;
  announce(event::Closed{reason});
  closed_ = true;
  consumed_.notify();
  settled_.notify();
  if (stop_) std::exchange(stop_, nullptr)();
}

void Attachment::fail(event::Failed failure) {
  announce(std::move(failure));
  close(event::CloseReason::Error);
}

Task<bool> Attachment::started() {
  while (!started_ && !closed_) co_await settled_.wait();
  co_return started_;
}

Task<> Attachment::ended() {
  while (!closed_) co_await settled_.wait();
}

Task<> Attachment::awake() {
  State state = co_await sandboxes_.waitWhile(sandbox().id, State::Running, Deadline());
  while ((isAway(state) || isFrozen(state)) && !closed_) {
    state = co_await sandboxes_.waitWhile(sandbox().id, state, after(kLinger));
  }
}

void Attachment::announce(event::Any event) {
  if (closed_) return;
  events_.push_back(std::move(event));
  wanted_ = false;
  produced_.notify();
}

Task<> Attachment::deliver(event::Any event) {
  announce(std::move(event));
  while (!wanted_ && !closed_) co_await consumed_.wait();
  requireOpen();
}

void Attachment::markStarted(std::function<void()> stop) {
  started_ = true;
  settled_.notify();
  if (closed_) return stop();
  stop_ = std::move(stop);
}

Task<> Attachment::outlast(Error interruption) {
  const std::string& id = sandbox().id;
  State state = stateIn(interruption);
  bool announced = false;
  while (state != State::Running) {
    if (!isAway(state) && !isFrozen(state)) throw notRunning(id, state);
    if (isAway(state) && !std::exchange(announced, true)) {
      announce(event::Reconnecting{generation_});
    }
    state = co_await sandboxes_.waitWhile(id, state, after(kLinger));
    requireOpen();
  }
  const Caller owner{sandbox().organizationId};
  const store::Sandbox current = co_await sandboxes_.get(owner, id);
  if (current.boots != sandbox().boots) {
    if (store::hasProcess(kind_)) throw lostInReboot();
    throw Error(Code::FailedPrecondition, "the sandbox has booted again; attach once more");
  }
  if (announced) announce(event::Reconnected{++generation_});
}

void Attachment::requireOpen() const {
  if (closed_) throw Error(Code::Conflict, "the stream has closed");
}

}  // namespace sandlot::control
