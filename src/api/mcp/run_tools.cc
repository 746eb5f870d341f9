// The tools that run a command or a cell.

#include <fmt/format.h>

#include "api/mcp/cell_output.h"
#include "api/mcp/handlers.h"
#include "api/mcp/messages.h"
#include "base/crypto.h"
#include "http/sse.h"

namespace sandlot::api::mcp {
namespace {

constexpr int64_t kDefaultSeconds = 60;
constexpr int64_t kMaxSeconds = 3600;
// For a guest that does not keep a command's time limit, as when it is paused.
constexpr Duration kOverdue = 30s;
constexpr size_t kMaxScriptBytes = 120 << 10;  // Linux takes 128 KiB in one argument.
constexpr std::string_view kBashOrSh =
    R"([ -x /bin/bash ] && exec /bin/bash -c "$1"; exec /bin/sh -c "$1")";
constexpr std::string_view kInterpreterSession = R"({"port": 49999, "protocol": "http"})";

int64_t secondsAllowed(const Field& arguments) {
  const Field field = arguments["timeout_seconds"];
  return field ? field.integer(1, kMaxSeconds) : kDefaultSeconds;
}

std::string outOfTime(std::string_view fate, int64_t seconds) {
  return fmt::format("[{} after {} s; timeout_seconds allows more]", fate, seconds);
}

// Reads the events of a command's stream.
class CommandOutput {
 public:
  void feed(std::string_view bytes) {
    reader_.feed(bytes);
    while (const auto event = reader_.next()) take(event->name, json::parse(event->data));
  }

  bool exited() const { return !exit_.is_null(); }

  void fail(std::string cause) {
    if (failure_.empty()) failure_ = std::move(cause);
  }

  Result result(int64_t seconds) {
    standardOutput_.endLine();
    standardError_.endLine();
    std::string text = standardOutput_.text();
    if (!standardError_.empty()) text += "[stderr]\n" + standardError_.text();
    Result result = Result::ofText(text + ending(seconds));
    if (!exited() || exit_.at("exit_code") != 0) result.markFailed();
    return result;
  }

 private:
  void take(const std::string& type, const json::value& event) {
    if (type == "stdout" || type == "stderr") {
      const std::string bytes = fromBase64(event.at("data_base64").as_string()).value_or("");
      (type == "stdout" ? standardOutput_ : standardError_).add(bytes);
    } else if (type == "process_exited") {
      exit_ = event;
    } else if (type == "error") {
      fail(errorIn(event).what());
    }
  }

  std::string ending(int64_t seconds) const {
    if (!exited()) return fmt::format("[{}]", failure_);
    if (exit_.at("status") == "timed_out") return outOfTime("killed", seconds);
    return fmt::format("[exit code {}{}]", get<int64_t>(exit_, "exit_code"),
                       exit_.at("output_truncated") == true ? "; some output was lost" : "");
  }

  http::EventReader reader_;
  Excerpt standardOutput_;
  Excerpt standardError_;
  json::value exit_;
  std::string failure_;
};

std::string commandRequest(const Field& arguments, int64_t seconds) {
  const std::string script = arguments["command"].nonEmptyText(kMaxScriptBytes);
  json::object request = pick(arguments, {"cwd", "user"});
  request["command"] = json::array{"/bin/sh", "-c", kBashOrSh, "sh", script};
  request["timeout"] = fmt::format("{}s", seconds);
  return json::serialize(request);
}

std::string cellRequest(const Field& arguments) {
  static constexpr auto kLanguages =
      enumNames<size_t>("python", "javascript", "typescript", "bash");
  const Field language = arguments["language"];
  json::object request;
  request["code"] = arguments["code"].anyText();
  request["language"] = kLanguages[language ? language.choice(kLanguages) : 0];
  return json::serialize(request);
}

}  // namespace

Task<Result> runCommand(const Client& client, const Field& arguments) {
  const std::string sandbox = sandboxPathIn(arguments);
  const int64_t seconds = secondsAllowed(arguments);
  const std::string body = commandRequest(arguments, seconds);
  const std::string answer = co_await client.use(sandbox, "POST", "/commands", body);
  const json::value session = json::parse(answer);

  CommandOutput output;
  const Sink sink = [&output](std::string_view bytes) { output.feed(bytes); };
  const http::RequestHead request{"GET", textAt(session, "/attach/events_url")};
  try {
    const Deadline deadline = after(1s * seconds + kOverdue);
    const bool inTime = co_await client.stream(request, "", session, deadline, sink);
    output.fail(inTime ? "the command's stream closed before its end"
                       : "the sandbox did not report the command's end in time");
  } catch (const Error& error) {
    output.fail(error.what());
  }
  if (!output.exited()) {
    const std::string kill =
        fmt::format("{}/processes/{}:kill", sandbox, getText(session, "process_id"));
    co_await client.tidy("POST", kill);
  }
  co_return output.result(seconds);
}

Task<Result> runCode(const Client& client, const Field& arguments) {
  const std::string sandbox = sandboxPathIn(arguments);
  const int64_t seconds = secondsAllowed(arguments);
  const std::string body = cellRequest(arguments);
  const std::string answer =
      co_await client.use(sandbox, "POST", "/port-sessions", kInterpreterSession);
  const json::value session = json::parse(answer);

  CellOutput output;
  bool began = false;
  const Sink sink = [&](std::string_view bytes) {
    began = true;
    output.feed(bytes);
  };
  const http::RequestHead request{"POST", textAt(session, "/attach/url") + "/execute"};
  std::string ending;
  try {
    // The interpreter interrupts a cell whose client has left.
    const bool inTime = co_await client.stream(request, body, session, after(1s * seconds), sink);
    ending =
        inTime ? "[the interpreter left before the cell's end]" : outOfTime("interrupted", seconds);
  } catch (const Error& error) {
    ending = error.what();
    if (!began && error.code() == Code::OperationFailed) {
      ending =
          "no interpreter answered; create a sandbox from the template "
          "\"code-interpreter-v1\", or use run_command (" +
          ending + ")";
    }
  }
  co_await client.tidy("DELETE", sandbox + "/sessions/" + getText(session, "id"));

  Result result = began ? output.result() : Result();
  if (!output.ended()) {
    result.addText(ending);
    result.markFailed();
  }
  co_return result;
}

}  // namespace sandlot::api::mcp
