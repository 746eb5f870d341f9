#include "control/sessions/process.h"

#include <csignal>

#include "base/ids.h"
#include "link/host/starting.h"

namespace sandlot::control {
namespace {

using store::SessionState;
using store::Transaction;

// An agent remembers a command's id for longer than this, so until then a start whose answer was
// lost can be sent again.
constexpr Duration kResendWindow = 10min;
// No cursor that was handed out is this high.
constexpr uint64_t kCursorLimit = uint64_t{1} << 53;

Task<> recordOutcome(store::Database& database, std::string id, SessionState state,
                     json::object outcome) {
  co_await database.write(
      [&](Transaction& transaction) {
        auto session = store::findSession(transaction, id);
        if (!session) return;
        if (session->state == SessionState::Open) session->state = state;
        if (session->outcome.empty()) session->outcome = outcome;
        session->updatedAt = now();
        store::updateSession(transaction, *session);
      },
      Durability::Crash);
}

// While a command's input is on its way, its outcome names the server that holds it.
constexpr std::string_view kFeeder = "feeder";

const std::string& thisServer() {
  static const std::string id = newId("");
  return id;
}

Task<> feedInput(store::Database& database, std::shared_ptr<Attachment> attachment) {
  const link::Agent agent = attachment->patientAgent();
  const std::string& id = attachment->sessionId();
  // These fail if the process did not want all of its input, or its sandbox has ended.
  co_await attempt(agent.writeInput(id, *attachment->options().input));
  co_await attempt(agent.closeInput(id));
  co_await database.write(
      [&](Transaction& transaction) {
        auto session = store::findSession(transaction, id);
        if (!session) return;
        session->outcome.erase(kFeeder);
        store::updateSession(transaction, *session);
      },
      Durability::Crash);
}

class ProcessRun {
 public:
  ProcessRun(store::Database& database, std::shared_ptr<Attachment> attachment)
      : database_(database), attachment_(std::move(attachment)), id_(attachment_->sessionId()) {}

  Task<> run(Mutex& starting) {
    auto lock = co_await starting.lock();
    attachment_->requireOpen();
    const auto session = co_await recordAttach(database_, *attachment_);
    if (!session) {
      attachment_->close(event::CloseReason::Revoked);
      co_return;
    }
    const auto outcome = co_await ensureStarted(*session);
    lock.reset();
    if (const auto message = getOptional<std::string>(outcome, "error")) {
      const Error error(Code::InvalidRequest, *message);
      attachment_->fail({error.with("field", getText(outcome, "field")), true});
      co_return;
    }
    attachment_->announce(event::ProcessStarted{get<uint32_t>(outcome, "pid")});
    co_await relayOutput();
  }

 private:
  // Gives {pid}, or {error, field} for a command that the guest refused.
  Task<json::object> ensureStarted(const store::Session& session) {
    if (session.outcome.contains("error")) co_return session.outcome;
    if (session.startedInBoot != attachment_->sandbox().boots) throw lostInReboot();
    if (!session.outcome.empty()) {
      co_await endIfStarved(session.outcome);
      co_return session.outcome;
    }
    json::object outcome;
    while (outcome.empty()) {
      const auto failure = co_await attempt(askGuest(session, outcome));
      if (!failure) break;
      if (failure->code() == Code::InvalidRequest) {
        outcome = {{"error", failure->what()}, {"field", failure->detail("field")}};
      } else if (isNotRunning(*failure)) {
        co_await attachment_->outlast(*failure);
      } else {
        throw Error(*failure);
      }
    }
    const auto state = outcome.contains("pid") ? SessionState::Open : SessionState::Failed;
    if (outcome.contains(kFeeder)) {
      co_await recordOutcome(database_, id_, state, outcome);
      spawn(feedInput(database_, attachment_));
    } else {
      spawn(recordOutcome(database_, id_, state, outcome));
    }
    co_return outcome;
  }

  // Nobody knows how much of its input a process got from a server that is gone.
  Task<> endIfStarved(const json::object& outcome) {
    const json::value* feeder = outcome.if_contains(kFeeder);
    if (feeder == nullptr || feeder->as_string() == thisServer()) co_return;
    const link::ProcessInfo process = co_await attachment_->agent().process(id_);
    if (process.exit && process.exit->kind == link::ExitKind::Exited) co_return;
    co_await attempt(attachment_->agent().signal(id_, SIGKILL));
    throw Error(Code::FailedPrecondition,
                "the server stopped before the command had all of its input, so the command was "
                "killed; send it again under a new Idempotency-Key");
  }

  Task<> askGuest(const store::Session& session, json::object& outcome) {
    const link::Agent& agent = attachment_->agent();
    if (now() - *session.startedAt > kResendWindow) {
      const link::ProcessInfo known = co_await agent.process(id_);
      outcome["pid"] = known.pid;
      co_return;
    }
    const AttachOptions& options = attachment_->options();
    const bool feeds = options.input.has_value();
    link::Command command = commandOf(session);
    command.openStdin = feeds || (command.openStdin && options.writer);
    command.holdOutput = true;
    uint32_t pid = 0;
    if (options.isOnlyStream && options.cursor == 0) {
      link::Started started = co_await link::startAndRead(agent, std::move(command), id_);
      pid = started.pid;
      reader_ = std::move(started.output);
    } else {
      pid = co_await agent.start(std::move(command));
    }
    outcome["pid"] = pid;
    if (feeds) outcome[kFeeder] = thisServer();
  }

  Task<> relayOutput() {
    uint64_t cursor = attachment_->options().cursor;
    if (cursor >= kCursorLimit) {
      cursor = 0;
      attachment_->announce(event::Gap{.cursorUnknown = true});
    }
    // Under the session's name, a client that returns after a restart is still the lossless reader.
    const std::string name = attachment_->options().isOnlyStream ? id_ : "";
    if (!reader_) reader_ = attachment_->agent().readOutput(id_, cursor, name);
    attachment_->markStarted([reader = reader_] { reader->cancel(); });
    bool truncated = false;
    bool gapPending = false;
    uint64_t delivered = 0;
    while (true) {
      link::OutputEvent output = co_await attachment_->nextFrom<link::OutputEvent>(*reader_);
      if (std::holds_alternative<link::OutputGap>(output)) {
        truncated = true;
        // In mid-stream more is sure to follow, and shows where the gap ends.
        gapPending = delivered > 0;
        if (!gapPending) co_await attachment_->deliver(event::Gap());
        continue;
      }
      auto* chunk = std::get_if<link::OutputChunk>(&output);
      if (std::exchange(gapPending, false)) {
        attachment_->announce(event::Gap{chunk != nullptr ? chunk->sequence - 1 : delivered});
      }
      if (chunk == nullptr) {
        spawn(recordOutcome(database_, id_, SessionState::Closed, {}));
        attachment_->announce(event::ProcessExited{std::get<link::Exit>(output), truncated});
        co_return;
      }
      delivered = chunk->sequence;
      event::Any event = std::move(*chunk);
      co_await attachment_->deliver(std::move(event));
    }
  }

  store::Database& database_;
  std::shared_ptr<Attachment> attachment_;
  std::string id_;
  std::shared_ptr<link::OutputReader> reader_;
};

}  // namespace

json::object toRequest(const link::Command& command) {
  json::object request{{"arguments", json::value_from(command.arguments)},
                       {"cwd", command.cwd},
                       {"user", command.user},
                       {"tag", command.tag},
                       {"environment", json::value_from(command.environment)},
                       {"stdin", command.openStdin}};
  if (command.timeout) request["timeout_us"] = command.timeout->count();
  if (command.terminal) {
    request["columns"] = command.terminal->columns;
    request["rows"] = command.terminal->rows;
  }
  return request;
}

link::Command commandOf(const store::Session& session) {
  const json::value request = session.request;
  link::Command command{.id = session.id,
                        .arguments = get<std::vector<std::string>>(request, "arguments"),
                        .cwd = getText(request, "cwd"),
                        .user = getText(request, "user"),
                        .tag = getText(request, "tag"),
                        .environment = get<link::Environment>(request, "environment"),
                        .openStdin = get<bool>(request, "stdin")};
  if (const auto timeout = getOptional<int64_t>(request, "timeout_us")) {
    command.timeout = Duration(*timeout);
  }
  if (const auto columns = getOptional<uint16_t>(request, "columns")) {
    command.terminal = {*columns, get<uint16_t>(request, "rows")};
  }
  return command;
}

Task<> serveProcess(store::Database& database, std::shared_ptr<Attachment> attachment,
                    std::shared_ptr<Mutex> starting) {
  ProcessRun process(database, attachment);
  co_await process.run(*starting);
}

Task<ProcessResult> collectResult(Attachment& attachment, size_t limit,
                                  const std::function<bool(std::string_view)>& admits) {
  ProcessResult result;
  while (true) {
    const auto event = co_await attachment.next();
    if (const auto* chunk = std::get_if<link::OutputChunk>(&*event)) {
      if (limit > 0 && !admits(std::string_view(chunk->bytes).substr(0, limit))) limit = 0;
      const size_t kept = std::min(limit, chunk->bytes.size());
      const bool isError = chunk->kind == link::OutputKind::Stderr;
      (isError ? result.standardError : result.standardOutput).append(chunk->bytes, 0, kept);
      limit -= kept;
      result.truncated |= kept < chunk->bytes.size();
    } else if (const auto* exited = std::get_if<event::ProcessExited>(&*event)) {
      result.exit = exited->exit;
      result.truncated |= exited->outputTruncated;
      co_return result;
    } else if (const auto* failed = std::get_if<event::Failed>(&*event)) {
      throw Error(failed->error);
    } else if (const auto* closed = std::get_if<event::Closed>(&*event)) {
      if (closed->reason == event::CloseReason::Draining) {
        throw Error(
            Code::ServiceUnavailable,
            "the server is stopping or the sandbox is moving; the same request under the same "
            "Idempotency-Key gets the command's result");
      }
      throw Error(Code::Conflict, "the command's session was closed before the command ended")
          .with("reason", "session_ended");
    }
  }
}

}  // namespace sandlot::control
