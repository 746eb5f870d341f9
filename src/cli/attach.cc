#include <unistd.h>

#include <csignal>

#include "base/crypto.h"
#include "base/defer.h"
#include "cli/commands.h"
#include "cli/job.h"
#include "cli/output.h"
#include "cli/terminal.h"

namespace sandlot::cli {
namespace {

constexpr size_t kInputBytes = 64 * 1024;
// Frames of input that may await the server's acknowledgement.
constexpr int64_t kInputWindow = 4;
constexpr Duration kKillTime = 5s;
// A shell that has not heeded its hang-up by then is killed.
constexpr Duration kHangUpTime = 2s;

json::value requestFor(const CommandOptions& command) {
  json::object body{{"command", json::value_from(command.arguments)},
                    {"env", json::value_from(command.environment)},
                    {"stdin", true}};
  if (command.user) body["user"] = *command.user;
  if (command.cwd) body["cwd"] = *command.cwd;
  if (command.timeout) body["timeout"] = *command.timeout;
  if (command.terminal) body["pty"] = terminalSize();
  return body;
}

Error serverGone() {
  return {Code::ServiceUnavailable, "the server went away before the command ended"};
}

// One command in a sandbox, and this program's standard streams.
struct Relay {
  Api api;
  std::string sandboxId;
  std::string processPath;
  std::shared_ptr<http::WebSocket> socket;
  bool hasTerminal = false;
  std::optional<RawMode> rawMode;
  bool started = false;
  int64_t inputAccepted = 0;
  Signal progressed;
  std::optional<int> exitCode;
  std::optional<Error> inputFailure;
};

using SharedRelay = std::shared_ptr<Relay>;

Task<> sendInput(SharedRelay relay) {
  std::string buffer(kInputBytes, '\0');
  for (int64_t sequence = 1;; ++sequence) {
    while (sequence - relay->inputAccepted > kInputWindow) co_await relay->progressed.wait();
    size_t count = 0;
    const auto unreadable = co_await attempt(offload([&] { count = readInput(buffer); }));
    if (unreadable) {
      // Closing the command's input would pass a part off as the whole.
      relay->inputFailure = unreadable;
      relay->socket->abort();
      co_return;
    }
    json::object frame;
    frame["type"] = count > 0 ? "input" : "close_stdin";
    frame["seq"] = sequence;
    if (count > 0) frame["data_base64"] = toBase64(std::string_view(buffer).substr(0, count));
    const std::string text = json::serialize(frame);
    // If the socket has ended, its reader says why.
    const auto ended = co_await attempt(relay->socket->sendText(text));
    if (ended || count == 0) co_return;
  }
}

Task<> sendSize(SharedRelay relay) {
  json::object frame = terminalSize();
  frame["type"] = "resize";
  const std::string text = json::serialize(frame);
  co_await attempt(relay->socket->sendText(text));
}

Task<> followSize(SharedRelay relay) {
  while (true) {
    spawn(sendSize(relay));
    co_await terminalResized();
  }
}

// A key that comes after the command's end, or a resize that does, is no failure.
bool isHarmless(const json::value& error) {
  return error.at("code") == "input_not_supported" || error.at("code") == "resize_not_supported";
}

Task<> copyOutput(const json::value& event, int descriptor) {
  const auto bytes = fromBase64(event.at("data_base64").as_string());
  if (!bytes) throw Error(Code::Internal, "the server sent output that is not base64");
  co_await offload([&] { writeOutput(descriptor, *bytes); });
}

void takeNews(const SharedRelay& relay, const std::string& type, const json::value& event) {
  if (type == "process_started" && !std::exchange(relay->started, true)) {
    if (relay->hasTerminal) {
      relay->rawMode.emplace();
      spawn(followSize(relay));
    }
    spawn(sendInput(relay));
  } else if (type == "input_accepted") {
    relay->inputAccepted = get<int64_t>(event, "seq");
  } else if (type == "resync_required") {
    complain("some of the command's output was lost");
  } else if (type == "process_exited") {
    const bool timedOut = event.at("status") == "timed_out";
    if (timedOut) complain("the command ran out of time and was killed");
    relay->exitCode = timedOut ? exit_code::kTimedOut : get<int>(event, "exit_code");
  } else if (type == "error" && !isHarmless(event)) {
    const Error error = errorFrom(event);
    if (event.at("code") != "process_not_started" || error.detail("field") != "command") {
      throw Error(error);
    }
    complain(error.what());
    relay->exitCode = exit_code::kNoProgram;
  } else if (type == "closed") {
    const std::string reason = getText(event, "reason");
    if (reason == "backend_reconnecting") throw serverGone();
    throw Error(Code::Conflict, "the server closed the command's stream: " + reason);
  }
  relay->progressed.notify();
}

Task<> follow(SharedRelay relay, json::value request) {
  const std::string sandbox = "/sandboxes/" + relay->sandboxId;
  const json::value session = co_await relay->api->send("POST", sandbox + "/commands", request);
  relay->processPath = sandbox + "/processes/" + getText(session, "process_id");
  relay->socket = co_await relay->api->attach(session);
  while (!relay->exitCode) {
    const auto message = co_await relay->socket->read();
    if (!message) throw relay->inputFailure.value_or(serverGone());
    const json::value event = json::parse(message->data);
    const std::string type = getText(event, "type");
    if (type == "stdout" || type == "stderr") {
      const int descriptor = type == "stdout" ? STDOUT_FILENO : STDERR_FILENO;
      co_await copyOutput(event, descriptor);
    } else {
      takeNews(relay, type, event);
    }
  }
}

// Not through the socket, where it could be stuck behind input that the command does not read.
Task<> sendSignal(SharedRelay relay, int number) {
  while (!relay->started) co_await relay->progressed.wait();
  json::object body;
  body["signal"] = number;
  const std::string path = relay->processPath + (number == SIGKILL ? ":kill" : ":signal");
  try {
    co_await relay->api->send("POST", path, body);
  } catch (const Error& error) {
    if (number != SIGKILL && number != SIGHUP && error.code() != Code::NotFound &&
        !relay->exitCode) {
      complain(std::string("cannot signal the command: ") + error.what());
    }
  }
}

Task<> hangUp(SharedRelay relay) {
  co_await sendSignal(relay, SIGHUP);
  while (!relay->exitCode) co_await relay->progressed.wait();
}

// The first signal is the command's to handle, unless it has a terminal to take keys from. A second
// is returned.
Task<int> awaitEnd(SharedRelay relay, Job& job) {
  const int first = co_await job.wait();
  if (first == 0 || relay->hasTerminal || relay->processPath.empty()) co_return first;
  spawn(sendSignal(relay, first));
  co_return co_await job.wait();
}

}  // namespace

Task<int> runAttached(Api api, std::string sandboxId, CommandOptions command) {
  // So that a background job is not stopped for reading its terminal.
  std::signal(SIGTTIN, SIG_IGN);
  const auto relay = std::make_shared<Relay>();
  relay->api = std::move(api);
  relay->sandboxId = std::move(sandboxId);
  relay->hasTerminal = command.terminal;
  const Defer restore([&] { relay->rawMode.reset(); });
  Job job(follow(relay, requestFor(command)));
  int signal = 0;
  std::optional<Error> failure;
  try {
    signal = co_await awaitEnd(relay, job);
  } catch (const Error& error) {
    failure = error;
  }
  if (signal != 0 && relay->hasTerminal && relay->started) {
    Job hangingUp(hangUp(relay));
    co_await hangingUp.wait(after(kHangUpTime));
  }
  if (relay->socket) relay->socket->abort();
  if (!relay->exitCode && relay->started) {
    Job killing(sendSignal(relay, SIGKILL));
    co_await killing.wait(after(kKillTime));
  }
  if (failure) throw Error(*failure);
  co_return signal != 0 ? exit_code::afterSignal(signal) : relay->exitCode.value();
}

}  // namespace sandlot::cli
